"""Choosing between the scripts of one language, such as zh-Hans and zh-Hant, in one file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.registry import get_language, list_language_codes
from fairseq_aggmtl.utils.errors import UserError

# By BCP 47 script subtag, the region subtags and the words of a heading that imply it.
_SCRIPT_MARKS = {
    "hans": "cn|sg|my|chs|simplified|[簡简][体體]",
    "hant": "tw|hk|mo|cht|traditional|[繁正][体體]",
}


@lru_cache(maxsize=1024)
def list_variants(lang: str) -> tuple[Language, ...]:
    """All variants of the language of ``lang``, which may be one itself."""
    languages = map(get_language, list_language_codes())
    stream = get_language(lang).stream
    return tuple(each for each in languages if each.is_variant and each.stream == stream)


@lru_cache(maxsize=1024)
def parse_variant(label: str, lang: str) -> str | None:
    """The code of the variant of ``lang`` that a language tag, heading or key names."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold()
    subtags = {variant.script_subtags[0]: variant.code for variant in list_variants(lang)}
    # The script subtag overrides the region, as in zh-Hant-CN.
    for patterns in (subtags, {_SCRIPT_MARKS.get(key, key): code for key, code in subtags.items()}):
        for pattern, code in patterns.items():
            if re.search(f"(?<![a-z])(?:{pattern})(?![a-z])", text):
                return code
    return None


def select_variant[Key](
    candidates: Mapping[Key, tuple[str, Sequence[str]]], lang: str, location: str
) -> list[Key]:
    """The keys of the ``candidates`` that are closest to the script of ``lang``.

    Each candidate is a label and a sample of its text. Raises ``UserError`` if they are in
    different scripts and ``lang`` has none.
    """
    language = get_language(lang)
    if len(candidates) < 2 or not (detect_variant := language.detect_variant):
        return list(candidates)
    variants = {
        key: parse_variant(label, lang) or detect_variant(sample)
        for key, (label, sample) in candidates.items()
    }
    if language.is_variant:
        matches = ([key for key in variants if variants[key] == code] for code in (lang, None))
        return next(filter(None, matches), list(candidates))
    if len(codes := set(filter(None, variants.values()))) > 1:
        raise UserError(describe_variant_conflict(location, codes))
    return list(candidates)


def describe_variant_conflict(location: str, codes: Iterable[str]) -> str:
    variants = list(map(get_language, sorted(codes)))
    return (
        f"{location} has both {' and '.join(each.name for each in variants)} for one sentence; "
        f"choose with {' or '.join(f'--lang {each.code}' for each in variants)}"
    )
