"""English: its spacing rule, and the word lists' evidence that a sentence is not English."""

import re

from fairseq_aggmtl.languages.english_inflection import detect_inflection
from fairseq_aggmtl.languages.english_morphology import EnglishMorphology
from fairseq_aggmtl.languages.english_numerals import ENGLISH_NUMERALS
from fairseq_aggmtl.languages.english_sentences import (
    MINOR_WORDS,
    SPLITTING_RULES,
    is_acronym,
)
from fairseq_aggmtl.languages.function_words import ENGLISH_WORDS, FOREIGN_WORDS
from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.moses import MosesTokenizer, SpacingRule
from fairseq_aggmtl.languages.scripts import (
    CJK_PATTERN,
    LATIN_WORD,
    OTHER_SCRIPT_PATTERN,
    remove_quotations,
)
from fairseq_aggmtl.languages.sentences import SentenceSplitter

_TOKENIZER = MosesTokenizer(
    "en",
    SpacingRule(
        no_space_before=frozenset([*".,;:!?%)]}/’”…」』）、。", "..", "...", "...."]),
        no_space_after=frozenset("([{/$£¥€#‘“「『（"),
        symmetric_quotes=frozenset("\"'"),
        clitics=frozenset(["s", "t", "d", "m", "re", "ve", "ll"]),
    ),
)

_EVIDENT_ENGLISH = re.compile(" (?:the|and|you|with) ")
# Without the macrons and circumflexes of romanized Japanese.
_FOREIGN_LETTER = re.compile("[¿¡ßà-áãäåçèéìíñòóõöùúüýăđơưẠ-ỹ]")


def _is_not_english(text: str) -> bool:
    if _EVIDENT_ENGLISH.search(text):  # the usual case, and many times faster
        return False
    words = LATIN_WORD.findall(text.replace("’", "'"))
    english_count = len(set(map(str.lower, words)) & ENGLISH_WORDS)
    if not text.isascii():
        unquoted = remove_quotations(text) if words else text
        non_latin = CJK_PATTERN.findall(unquoted) + OTHER_SCRIPT_PATTERN.findall(unquoted)
        if len(non_latin) > 2 * len(words) and not english_count:
            return True
    # A capitalized word inside a sentence is part of a name.
    lowercase_words = list(filter(str.islower, words))
    foreign_count = len({*map(str.lower, words[:1]), *lowercase_words} & FOREIGN_WORDS)
    if foreign_count and len(lowercase_words) > 1 and _FOREIGN_LETTER.search(text):
        foreign_count += 1
    return foreign_count >= 2 + english_count


ENGLISH = Language(
    code="en",
    name="English",
    aliases="eng 英語 英文 英訳 英语".split(),
    tokenize=_TOKENIZER.tokenize,
    detokenize=_TOKENIZER.detokenize,
    detect_inflection=detect_inflection,
    numerals=ENGLISH_NUMERALS,
    split_sentences=SentenceSplitter(lambda: SPLITTING_RULES).split,
    minor_words=MINOR_WORDS,
    morphology=EnglishMorphology(),
    is_acronym=is_acronym,
    tokenizer_name="moses",
    foreign_text_rule=_is_not_english,
)
