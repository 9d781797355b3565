"""The filters for machine translations that become synthetic training pairs."""

import re
import sys
from collections.abc import Sequence

from fairseq_aggmtl.preprocessing.cleaning import BAD_RATIO, EMPTY
from fairseq_aggmtl.preprocessing.keys import compute_sentence_key
from fairseq_aggmtl.tokenization.tokenizer import SPECIAL_SYMBOLS, UNK

COPIED = "copied"
LOOPING = "looping"
UNKNOWN_WORD = "with an unknown word"

# A token five times in a row, or a phrase of up to 20 tokens three times.
_LOOP = re.compile(r"(.)\1{4}|(?!(.)\2)(.{2,20}?)\3{2}", re.DOTALL)
_UNKNOWN_SPELLINGS = (SPECIAL_SYMBOLS[UNK], "⁇")  # the second is SentencePiece's
_MAX_RATIO = 2.5
_LENGTH_OFFSET = 3  # added to both lengths: the ratio of short sentences varies widely


def find_output_drop_reason(
    source: str, output: str, source_ids: Sequence[int], output_ids: Sequence[int], max_length: int
) -> str | None:
    if not output.strip():
        return EMPTY
    if compute_sentence_key(output.casefold()) == compute_sentence_key(source.casefold()):
        return COPIED
    if len(output_ids) >= max_length or (_has_loop(output_ids) and not _has_loop(source_ids)):
        return LOOPING
    shorter, longer = sorted([len(source_ids) + _LENGTH_OFFSET, len(output_ids) + _LENGTH_OFFSET])
    if longer > _MAX_RATIO * shorter:
        return BAD_RATIO
    return UNKNOWN_WORD if UNK in output_ids else None


def find_external_drop_reason(
    source: str, output: str, source_words: Sequence[str], output_words: Sequence[str]
) -> str | None:
    """The same filters for the output of another system, whose subwords are not known."""
    if any(spelling in output and spelling not in source for spelling in _UNKNOWN_SPELLINGS):
        return UNKNOWN_WORD
    ids = {word: index for index, word in enumerate({*source_words, *output_words}, UNK + 1)}
    source_ids, output_ids = ([ids[word] for word in each] for each in (source_words, output_words))
    return find_output_drop_reason(source, output, source_ids, output_ids, sys.maxsize)


def _has_loop(ids: Sequence[int]) -> bool:
    return bool(_LOOP.search("".join(map(chr, ids))))
