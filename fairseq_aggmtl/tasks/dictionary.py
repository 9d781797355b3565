"""Adapts the tokenizer to fairseq's interfaces: a dictionary and a "BPE"."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from fairseq.data import Dictionary, data_utils
from torch import Tensor

from fairseq_aggmtl.multitask.tags import TAG_SYMBOLS
from fairseq_aggmtl.tokenization.tokenizer import BOS, EOS, SPECIAL_SYMBOLS, UNK, Tokenizer
from fairseq_aggmtl.utils.errors import UserError


class TaggedDictionary(Dictionary):
    """The tokenizer's symbols, then the block of tags. It never grows."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        for symbol in (*tokenizer.symbols[len(SPECIAL_SYMBOLS) :], *TAG_SYMBOLS):
            self.add_symbol(symbol, overwrite=True)

    def encode_line(self, line: str, *args: Any, **kwargs: Any) -> Tensor:
        return super().encode_line(line, *args, **{**kwargs, "add_if_not_exist": False})

    def string(
        self,
        tensor: Any,
        bpe_symbol: str | None = None,
        escape_unk: bool = False,
        extra_symbols_to_ignore: Collection[int] | None = None,
        **options: Any,
    ) -> str:
        if options or not isinstance(tensor, Tensor) or tensor.dim() != 1:
            return super().string(
                tensor, bpe_symbol, escape_unk, extra_symbols_to_ignore, **options
            )
        # fairseq reads the tensor an element at a time, which takes as long as our search.
        ignored_ids = {BOS, EOS, *(extra_symbols_to_ignore or ())}
        unknown = self.unk_string(escape_unk)
        symbols = (
            unknown if i == UNK else self.symbols[i]
            for i in tensor.tolist()
            if i not in ignored_ids
        )
        return data_utils.post_process(" ".join(symbols), bpe_symbol)


class _EncodedLine(str):
    """A line of subwords that carries its raw text to ``RawTextBPE.decode``."""

    raw_text: str


class UnscorableText(str):
    """Text that could not be decoded to raw text, so that a score on it would be wrong."""

    reason: str


class DecodingDictionary(TaggedDictionary):
    """Decodes its own stream, since fairseq passes source and target to the same detokenizer."""

    def __init__(self, base: TaggedDictionary, decode: Callable[[list[int]], str]) -> None:
        self.__dict__.update(vars(base))
        self._decode = decode
        self.references: Iterator[str] = iter(())  # of the current batch, in order

    def string(
        self,
        tensor: Any,
        bpe_symbol: str | None = None,
        escape_unk: bool = False,
        extra_symbols_to_ignore: Collection[int] | None = None,
        **options: Any,
    ) -> str:
        subwords = super().string(
            tensor, bpe_symbol, escape_unk, extra_symbols_to_ignore, **options
        )
        if not isinstance(tensor, Tensor) or tensor.dim() != 1:
            return subwords
        line = _EncodedLine(subwords)
        # fairseq-generate passes escape_unk only for a reference, once for each sentence.
        if escape_unk and (reference := next(self.references, None)) is not None:
            line.raw_text = reference
            return line
        ids = tensor.tolist()
        line.raw_text = self._decode(ids)
        if escape_unk and UNK in ids and not isinstance(line.raw_text, UnscorableText):
            line.raw_text = line.raw_text.replace(self.unk_word, self.unk_string(escape=True))
        return line


class SourceDictionary(DecodingDictionary):
    """Prints raw text itself, since fairseq-interactive does not detokenize the source."""

    def encode_line(self, line: str, *args: Any, **kwargs: Any) -> Tensor:
        """Only fairseq's own hub interface calls this, with text that it has not tokenized."""
        raise UserError(
            "call from_pretrained on a model class, with a run directory, not an archive"
        )

    def string(self, tensor: Any, *args: Any, **kwargs: Any) -> str:
        line = _EncodedLine(self._decode(tensor.tolist()))
        line.raw_text = str(line)
        return line


class RawTextBPE:
    """Replaces fairseq's ``--bpe``: decodes the printed lines and encodes constraints."""

    def __init__(self, encode: Callable[[str], str]) -> None:
        self.encode = encode

    def decode(self, line: _EncodedLine) -> str:
        return line.raw_text
