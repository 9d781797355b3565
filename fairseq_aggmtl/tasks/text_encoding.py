"""Converts between raw text and token ids for fairseq's commands, under their text flags."""

import logging
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from fairseq.data import encoders
from fairseq.dataclass import FairseqDataclass

from fairseq_aggmtl.languages.scripts import join_tokenized, looks_tokenized
from fairseq_aggmtl.languages.tokens import LOWER
from fairseq_aggmtl.storage.data import Corpus
from fairseq_aggmtl.storage.encoding_flags import NATIVE_TOKENIZER, EncodingFlags
from fairseq_aggmtl.storage.fairseq_encoding import find_input_error
from fairseq_aggmtl.tasks.config import get_global_option
from fairseq_aggmtl.tokenization.external_tokenizer import ExternalTokenizer
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.utils.errors import UserError

logger = logging.getLogger(__name__)


@encoders.register_tokenizer(NATIVE_TOKENIZER, dataclass=FairseqDataclass)
class NativeTokenizerChoice:
    """Adds the choice to ``--tokenizer``. ``TextEncoding`` implements it."""

    def __init__(self, cfg: Any) -> None:
        raise UserError(f"--tokenizer {NATIVE_TOKENIZER} requires --task agg_multitask")


def read_encoding_flags(task_config: Any) -> EncodingFlags:
    values = {"post_process": get_global_option(task_config, "common_eval.post_process")}
    for component in ("tokenizer", "bpe"):
        node = get_global_option(task_config, component)
        values[component] = getattr(node, "_name", node)
        if values[component] is not node:
            for name in (field.name for field in fields(EncodingFlags)):
                if value := get_global_option(task_config, f"{component}.{name}"):
                    values[name] = value
    return EncodingFlags(**values)


class TextEncoding:
    """This package's own encoding."""

    unknown_reason: str | None = None  # why decoded text is not raw text, and the flag to pass

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer

    def encode_line(self, line: str, lang: str) -> list[int]:
        return self.tokenizer.encode(line, lang)

    def decode_ids(self, ids: Sequence[int], stream: str) -> str:
        return self.tokenizer.decode(ids, stream)

    def encode_phrase(self, phrase: str, lang: str) -> str:
        subwords = self.tokenizer.get_subwords(self.encode_line(phrase, lang))
        return " ".join(subword for subword in subwords if subword != LOWER)  # not a sentence

    def read_references(self, corpus: Corpus, lang: str) -> list[str] | None:
        """The unmodified references, if the data directory stores them."""
        lines = corpus.read_raw_lines(lang)
        return lines and [
            self.tokenizer.pre_tokenizer.remove_word_spaces(line, lang) for line in lines
        ]

    def prepare_for_input(self, lang: str) -> None:
        """Raise any error of ``encode_line`` before input is read."""
        self.encode_line("a", lang)

    def supports_text_processing(self, flags: Any) -> bool:
        """``flags`` is fairseq's generation config. These three refer to a line's own tokens."""
        return not (flags.constraints or flags.print_alignment or flags.match_source_len)

    def find_raw_text_obstacle(self, lang: str) -> str | None:
        """Why raw text of ``lang`` cannot be translated into raw text, and the flag to pass."""
        return find_input_error(self.tokenizer, lang) or self.unknown_reason


class ExternalEncoding(TextEncoding):
    """The encoding of a user's own pipeline. Without ``--bpe``, input is already in subwords."""

    tokenizer: ExternalTokenizer

    def __init__(self, tokenizer: ExternalTokenizer) -> None:
        super().__init__(tokenizer)
        self._pipeline = tokenizer.pipeline
        if reason := self._pipeline.unknown_reason:
            self.unknown_reason = f"the text encoding is unknown: {reason}"

    def encode_line(self, line: str, lang: str) -> list[int]:
        if self._pipeline.bpe_name or not find_input_error(self.tokenizer, lang):
            return super().encode_line(line, lang)
        return self.tokenizer.encode_subwords(line.split(), lang)

    def read_references(self, corpus: Corpus, lang: str) -> list[str] | None:
        lines = corpus.read_raw_lines(lang)
        return list(map(join_tokenized, lines)) if lines and looks_tokenized(lines) else lines

    def prepare_for_input(self, lang: str) -> None:
        super().prepare_for_input(lang)
        if find_input_error(self.tokenizer, lang):
            logger.warning("without --bpe, the input must already be split into subwords")
        if self.unknown_reason:
            logger.warning(f"the output is not raw text, as {self.unknown_reason}")

    def supports_text_processing(self, flags: Any) -> bool:
        return False


def create_text_encoding(tokenizer: Tokenizer) -> TextEncoding:
    if isinstance(tokenizer, ExternalTokenizer):
        return ExternalEncoding(tokenizer)
    return TextEncoding(tokenizer)
