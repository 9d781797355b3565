"""Translation between Japanese and other languages on little data, as a fairseq plugin.

fairseq imports ``tasks/`` and ``models/`` by itself, so importing this package loads nothing heavy.
"""

import importlib
from typing import TYPE_CHECKING, Any

from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl_hook import UserDirPath

if TYPE_CHECKING:
    from fairseq_aggmtl.evaluation.error_rates import find_errors
    from fairseq_aggmtl.evaluation.scores import score
    from fairseq_aggmtl.inference.search_tuning import tune_search
    from fairseq_aggmtl.inference.translator import Translator
    from fairseq_aggmtl.text_processing.glossary import Glossary
    from fairseq_aggmtl.tokenization.pre_tokenizer import detokenize, stem, tokenize

__all__ = [
    "Glossary",
    "Translator",
    "UserError",
    "detokenize",
    "find_errors",
    "score",
    "stem",
    "tokenize",
    "tune_search",
]
__path__ = UserDirPath(__path__)

_MODULE_BY_NAME = {
    "Glossary": "text_processing.glossary",
    "Translator": "inference.translator",
    "tune_search": "inference.search_tuning",
    "find_errors": "evaluation.error_rates",
    "score": "evaluation.scores",
    **dict.fromkeys(("detokenize", "stem", "tokenize"), "tokenization.pre_tokenizer"),
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
