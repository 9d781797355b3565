"""Text processing in ``fairseq-interactive``.

That command searches one tensor for each line, but a line may need several searches or none. So it
is given one batch of dummy tensors for each buffer, and the text that it prints comes from here.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any

import torch

from fairseq_aggmtl.inference.fairseq_backend import FairseqBackend
from fairseq_aggmtl.search.directions import DirectionSelector
from fairseq_aggmtl.tasks.config import get_global_option
from fairseq_aggmtl.tasks.decoding import DecodingTask
from fairseq_aggmtl.text_processing.processor import Translation
from fairseq_aggmtl.tokenization.tokenizer import EOS


class InteractiveSession:
    def __init__(
        self, task: DecodingTask, models: Sequence[Any], flags: Any, selector: DirectionSelector
    ) -> None:
        self._tokenizer, self._target = task.tokenizer, task.direction.target
        max_tokens, batch_size = (
            get_global_option(task.cfg, f"dataset.{name}") for name in ("max_tokens", "batch_size")
        )
        backend = FairseqBackend(task, models, flags, max_tokens, batch_size)
        self._document = backend.create_document(selector)
        # The text of the S- lines and of the D- lines that remain to be printed, in order.
        self.sources: deque[str] = deque()
        self.translations: deque[str] = deque()

    def translate_sources(self) -> list[list[dict[str, Any]]]:
        """Each source's hypotheses, as fairseq's generator returns them."""
        results = self._document.translate_lines(list(self.sources))
        self.translations = deque(each.text for translations in results for each in translations)
        return [list(map(self._build_hypothesis, translations)) for translations in results]

    def _build_hypothesis(self, translation: Translation) -> dict[str, Any]:
        """Only a translation that is one unchanged hypothesis has token scores."""
        ids, token_scores = translation.ids, translation.token_scores
        if self._tokenizer.decode(ids, self._target) != translation.text:
            ids, token_scores = self._tokenizer.encode(translation.text, self._target), []
        return {
            "tokens": torch.tensor([*ids, EOS]),
            "score": translation.score,
            "positional_scores": torch.tensor(token_scores),
            "alignment": None,
        }
