"""Identifies the language of a sample among all known ones, where no model narrows the choice."""

from collections import Counter
from collections.abc import Sequence

from fairseq_aggmtl.languages.detection import select_possible_languages, select_sample_languages
from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.registry import get_language, list_languages
from fairseq_aggmtl.languages.word_evidence import identify_by_function_words

# In log-probability. A short or technical sample is assigned to its script's first language.
_MIN_MARGIN = 20


def identify_language(lines: Sequence[str], *, unlikely: Language) -> Language | None:
    """``None`` if ``lines`` have no known script. The script of ``unlikely`` loses a tie."""
    text, languages = "\n".join(lines), list_languages()
    candidates = select_sample_languages(text, languages, 1)
    if not candidates:  # the scripts are mixed, or the text is all Han characters
        first_languages = list({each.script: each for each in reversed(languages)}.values())
        counts = Counter(
            each.script
            for line in lines
            for each in select_possible_languages(line, first_languages)
        )
        scripts = (each.script for each in languages if each.script in counts)
        script = max(scripts, key=lambda s: (counts[s], s != unlikely.script), default=None)
        candidates = [each for each in languages if each.script == script]
    if len(candidates) < 2 or not candidates[0].has_spaces:
        return next(iter(candidates), None)
    if (code := identify_by_function_words(lines)) and get_language(code) in candidates:
        return get_language(code)
    return _select_by_character_ngrams(text, candidates)


def _select_by_character_ngrams(text: str, candidates: list[Language]) -> Language:
    import py3langid  # loading its model is slow

    scores = dict(py3langid.rank(text))
    default, *others = candidates
    best = max(
        (each for each in others if each.code in scores),
        key=lambda language: scores[language.code],
        default=default,
    )
    return best if scores[best.code] - scores[default.code] > _MIN_MARGIN else default
