"""The known languages by code, and detection among them."""

from collections.abc import Iterable, Sequence

from fairseq_aggmtl.languages import chinese, detection
from fairseq_aggmtl.languages.english import ENGLISH
from fairseq_aggmtl.languages.japanese import JAPANESE
from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.moses_languages import MOSES_LANGUAGES
from fairseq_aggmtl.utils.errors import UserError

STEMMED_LANGUAGE = JAPANESE.code

# By lowercase code, since BCP 47 ignores case.
_LANGUAGES = {
    language.code.lower(): language
    for language in (
        JAPANESE,
        ENGLISH,
        chinese.CHINESE,
        chinese.SIMPLIFIED_CHINESE,
        chinese.TRADITIONAL_CHINESE,
        *MOSES_LANGUAGES,
        chinese.CANTONESE,
    )
}


def register_language(language: Language) -> Language:
    """Make ``language`` known to this process, in place of any with the same code."""
    _LANGUAGES[language.code.lower()] = language
    return language


def get_language(code: str) -> Language:
    if (language := _LANGUAGES.get(str(code).lower())) is None:
        raise UserError(f"unknown language {code!r}; use one of {', '.join(list_language_codes())}")
    return language


def is_language(name: str) -> bool:
    """Whether a stream is a language's, as opposed to the stems or that of a user's own task."""
    return str(name).lower() in _LANGUAGES


def list_language_codes() -> list[str]:
    """All known codes, including those of variants."""
    return [language.code for language in _LANGUAGES.values()]


def list_languages() -> list[Language]:
    """One language for each possible stream, so no variants."""
    return [language for language in _LANGUAGES.values() if not language.is_variant]


def find_possible_languages(line: str, candidate_codes: Iterable[str]) -> list[str]:
    """The candidates that the script of ``line`` and their own rules do not exclude."""
    languages = list(map(get_language, dict.fromkeys(candidate_codes)))
    return [language.code for language in detection.select_possible_languages(line, languages)]


def detect_sample_language(
    lines: Iterable[str], preferred_codes: Sequence[str] = (), *, min_letters: int = 20
) -> str | None:
    """The stream name of a language whose script a sample is evidently in, for checking files.

    Among languages that share the script, the first of ``preferred_codes`` is chosen, so a German
    sample is ``de`` if that is preferred, and else ``en``. A mixed or short sample gives ``None``.
    """
    languages = [*map(get_language, preferred_codes), *list_languages()]
    matches = detection.select_sample_languages("\n".join(lines), languages, min_letters)
    return matches[0].stream if matches else None
