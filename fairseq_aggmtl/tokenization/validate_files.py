"""Syntax and consistency checks for tokenizer files that have no checksums, as in format 1."""

import re
from collections.abc import Mapping

from fairseq_aggmtl.languages.english import ENGLISH
from fairseq_aggmtl.languages.tokens import CONTINUES
from fairseq_aggmtl.tokenization.subwords import CODES_HEADER, BytePairEncoder, parse_codes
from fairseq_aggmtl.tokenization.tokenizer import (
    CODES,
    DICTIONARY,
    SPECIAL_SYMBOLS,
    TARGET_VOCABULARIES,
    TRUECASER,
    Tokenizer,
    TokenizerFileError,
)

_LINE_PATTERNS = {DICTIONARY: r"[^ ]+ \d+", CODES: r"\S+ \S+", TRUECASER: r"(\S+ )?\S+"}
# Frequent English words that sort late, and that are rarely names or the ends of other words.
_SENTINEL_WORDS = "that the this was were which will with would you your".split()


def validate_syntax(files: Mapping[str, str]) -> None:
    for name, pattern in _LINE_PATTERNS.items():
        if name not in files:
            continue
        *lines, remainder = files[name].split("\n")
        if remainder or not lines:
            raise TokenizerFileError(name, "it is truncated")
        if name == CODES and lines[0] != CODES_HEADER:
            raise TokenizerFileError(name, f"line 1 is not {CODES_HEADER!r}")
        for line_number, match in enumerate(map(re.compile(pattern).fullmatch, lines), start=1):
            if not match:
                raise TokenizerFileError(name, f"line {line_number:,} is malformed")


def validate_consistency(tokenizer: Tokenizer) -> None:
    used_ids = set().union(*tokenizer.target_vocabularies.values())
    if max(used_ids) >= len(tokenizer.symbols):
        raise TokenizerFileError(
            DICTIONARY, f"it lacks id {max(used_ids):,} of {TARGET_VOCABULARIES}"
        )
    if tokenizer.is_learned:  # a fairseq-preprocess dictionary may have padding and a glossary
        if len(used_ids) < len(tokenizer.symbols):
            raise TokenizerFileError(DICTIONARY, f"it has symbols that {TARGET_VOCABULARIES} lacks")
        _validate_merges(tokenizer)
        if tokenizer.languages == (ENGLISH.code,) and tokenizer.pre_tokenizer.truecase:
            _validate_truecaser(tokenizer)


def _validate_merges(tokenizer: Tokenizer) -> None:
    """Each subword of two or more characters is the result of a merge."""
    if CODES not in tokenizer.files:
        if any(symbol.endswith(CONTINUES) for symbol in tokenizer.symbols):
            raise TokenizerFileError(CODES, "it is missing")
        return
    bpe = BytePairEncoder(parse_codes(tokenizer.files[CODES]))
    # --stem-aware keeps Japanese function words whole, without a merge.
    streams = (
        tokenizer.languages if tokenizer.pre_tokenizer.stem_aware else tokenizer.target_vocabularies
    )
    for stream in streams:
        for symbol in tokenizer.get_subwords(
            tokenizer.target_vocabularies[stream][len(SPECIAL_SYMBOLS) :]
        ):
            if len(symbol.removesuffix(CONTINUES)) > 1 and not bpe.has_merge(symbol):
                raise TokenizerFileError(CODES, f"no merge produces {symbol!r} of {DICTIONARY}")


def _validate_truecaser(tokenizer: Tokenizer) -> None:
    """The word list is sorted, so a truncated one ends before a frequent word of the dictionary."""
    last_word = max(tokenizer.files.get(TRUECASER, "").split(), default="")
    symbols = set(tokenizer.symbols)
    for word in _SENTINEL_WORDS:
        if word > last_word and word in symbols and word.capitalize() not in symbols:
            raise TokenizerFileError(
                TRUECASER, f"it is truncated or missing: {word!r} of {DICTIONARY} is not in it"
            )
