"""Counting the lines of each language in a sample, to detect a mixed or unexpected file."""

import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from fairseq_aggmtl.languages.chinese import CHINESE
from fairseq_aggmtl.languages.english import ENGLISH
from fairseq_aggmtl.languages.registry import detect_sample_language, get_language, is_language
from fairseq_aggmtl.languages.scripts import CJK_PATTERN

# Of a corpus that has several languages, the first of these is used unless the user selects others.
PREFERRED_LANGUAGES = (ENGLISH.code, CHINESE.code)

_MIN_LETTERS = 4
_MIN_WORDS = 3
_MIN_PROBABILITY = 0.9
_MAX_LINE_LENGTH = 300


def count_line_languages(lines: Iterable[str], expected_codes: Sequence[str] = ()) -> Counter[str]:
    """The number of lines that are evidently in each language, which may be an unregistered one.

    One of ``expected_codes`` that the classifier does not know gets the lines in its script.
    """
    identified = (_identify_line(line[:_MAX_LINE_LENGTH], expected_codes) for line in lines)
    return Counter(filter(None, identified))


def describe_language(code: str) -> str:
    return get_language(code).name if is_language(code) else f"the language {code!r}"


def _identify_line(line: str, expected_codes: Sequence[str]) -> str | None:
    by_script = detect_sample_language([line], expected_codes, min_letters=_MIN_LETTERS)
    if CJK_PATTERN.search(line) and not (by_script and get_language(by_script).has_spaces):
        return by_script
    if by_script and len(line.split()) < _MIN_WORDS:
        return None
    classifier = _load_classifier()
    code, probability = classifier.classify(line)
    if by_script and code not in expected_codes:
        script = get_language(by_script).script
        for each in expected_codes:
            if each not in classifier.nb_classes and get_language(each).script == script:
                return each
    return str(code) if probability >= _MIN_PROBABILITY else None


@functools.cache
def _load_classifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
