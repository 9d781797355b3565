"""fairseq's flags that describe how raw text was encoded, and the model files that they name."""

import base64
import re
from dataclasses import dataclass
from pathlib import Path

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.languages.tokens import CONTINUES
from fairseq_aggmtl.tokenization.pipeline import (
    CHARACTERS,
    SENTENCEPIECE,
    SUBWORD_NMT,
    WORD_BOUNDARIES,
    load_sentencepiece,
)
from fairseq_aggmtl.tokenization.subwords import CODES_HEADER
from fairseq_aggmtl.utils.errors import UserError

NATIVE_TOKENIZER, MOSES = "aggmtl", "moses"
TOKENIZERS = (MOSES, "space", NATIVE_TOKENIZER)
BPE_NAMES = (SUBWORD_NMT, SENTENCEPIECE, "fastbpe", CHARACTERS)
LANGUAGE_FIELD = "{lang}"  # in the path of a subword model, where each language has its own

_SUBWORD_NMT_ALIASES = (SUBWORD_NMT, "@@ ", "@@")
_POST_PROCESS = (*_SUBWORD_NMT_ALIASES, *WORD_BOUNDARIES, "none")
_CODES_LINE = re.compile(r"([^ ]+ [^ ]+)( \d+)?")  # fastBPE adds a count


@dataclass(frozen=True, kw_only=True)
class EncodingFlags:
    tokenizer: str | None = None
    bpe: str | None = None
    bpe_codes: str | None = None
    sentencepiece_model: str | None = None
    post_process: str | None = None
    bpe_separator: str | None = None
    moses_no_dash_splits: bool = False
    moses_no_escape: bool = False

    def __post_init__(self) -> None:
        for flag, value, choices in (
            ("--tokenizer", self.tokenizer, TOKENIZERS),
            ("--bpe", self.bpe, BPE_NAMES),
            ("--post-process", self.post_process, _POST_PROCESS),
        ):
            if value is not None and value not in choices:
                raise UserError(f"{flag} {value} is not supported; use one of {list(choices)}")

    @property
    def bpe_name(self) -> str | None:
        """A model file implies it. fastBPE's codes are applied as subword-nmt's."""
        if self.bpe == "fastbpe" or (not self.bpe and self.bpe_codes):
            return SUBWORD_NMT
        return self.bpe or (SENTENCEPIECE if self.sentencepiece_model else None)

    @property
    def scheme(self) -> str | None:
        """The ``--post-process`` value that joins subwords; ``--bpe`` takes precedence."""
        if self.bpe_name:
            return SUBWORD_NMT if self.bpe_name == SUBWORD_NMT else SENTENCEPIECE
        return SUBWORD_NMT if self.post_process in _SUBWORD_NMT_ALIASES else self.post_process

    @property
    def separator(self) -> str:
        return self.bpe_separator or CONTINUES

    def get_model_path(self, lang: str) -> Path | None:
        paths = {SUBWORD_NMT: self.bpe_codes, SENTENCEPIECE: self.sentencepiece_model}
        path = paths.get(self.bpe_name or "")
        return Path(path.replace(LANGUAGE_FIELD, lang)) if path else None

    def check_model_paths(self) -> None:
        """A missing file is otherwise replaced by the model that a run or a directory stores."""
        if self.bpe_codes and self.sentencepiece_model:
            raise UserError("--bpe-codes conflicts with --sentencepiece-model; give one of them")
        if path := self.get_model_path(STEMMED_LANGUAGE):
            read_subword_model(path, self.bpe_name)


def get_model_flag(bpe_name: str | None) -> str:
    return "--sentencepiece-model" if bpe_name == SENTENCEPIECE else "--bpe-codes"


def read_subword_model(path: Path, bpe_name: str | None) -> str:
    """The file as an entry of ``Pipeline.models``."""
    description = f"{get_model_flag(bpe_name)} {path}"
    if not path.is_file():
        raise UserError(f"{description} is not a file; check the path")
    content = path.read_bytes()
    if bpe_name != SENTENCEPIECE:
        if codes := _normalize_codes(content):
            return codes
        raise UserError(f"{description} is not a subword-nmt codes file; give learn-bpe's output")
    model = base64.b64encode(content).decode()
    try:
        if content and load_sentencepiece(model):
            return model
    except (OSError, RuntimeError):
        pass
    raise UserError(f"{description} is not a SentencePiece model; give spm_train's .model file")


def _normalize_codes(content: bytes) -> str | None:
    """subword-nmt exits the process on a malformed line."""
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeError:
        return None
    lines = [stripped for line in text.split("\n") if (stripped := line.strip(" "))]
    header = [lines.pop(0)] if lines and lines[0] in (CODES_HEADER, "#version: 0.1") else []
    matches = [match for line in lines if (match := _CODES_LINE.fullmatch(line))]
    # A dictionary or a vocabulary has two fields too, but no end-of-word mark.
    if len(matches) < len(lines) or not (matches and (header or "</w>" in text)):
        return None
    if matches[0][2]:
        header = [CODES_HEADER]
    return "".join(f"{line}\n" for line in [*header, *(match[1] for match in matches)])
