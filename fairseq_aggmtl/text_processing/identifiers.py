"""Tells a code, an identifier, a file name or a domain name from an ordinary word or a quantity."""

import functools
import re

from fairseq_aggmtl.languages.function_words import ENGLISH_WORDS

# Those that are not also words, so that they are evidence in any letter case.
FILE_EXTENSIONS = frozenset(
    "7z apk avi bak bat bin bmp bz2 cfg conf cpp css csv dat dll dmg doc docx env exe gif gz htm "
    "html ini ipynb iso jar java jpeg jpg js json jsx log md mov mp3 mp4 msi pdf php png ppt pptx "
    "py rar rb rs rtf sh sql srt svg tar tex tgz tiff tmp toml ts tsv tsx txt vtt wav webp xls "
    "xlsx xml xz yaml yml zip".split()
)
_TOP_LEVEL_DOMAINS = frozenset(
    "ai app au biz ca cn co com dev edu eu fr gov info io jp kr ly net org ru tv tw uk".split()
)
# In lower case. What follows digits in a quantity, an ordinal or a time of day.
UNITS = frozenset(
    "st nd rd th s am pm bc ad bce ce h hr hrs min mins sec secs ms yr yrs nm mm cm m km ft in yd "
    "mi m2 m3 cm2 cm3 km2 ha mg g kg t lb lbs oz ml cc dl l kb mb gb tb kib mib gib kbps mbps gbps "
    "bit hz khz mhz ghz v kv w kw mw kwh mah db cal kcal mph rpm fps dpi px pt ppm hpa yen".split()
)
# Words that a hyphen joins to a number in prose: mid-1990s, 9-to-5.
_NUMBER_PREFIXES = frozenset(
    "mid pre post early late top under over sub to by and or of in for on the age grade".split()
)
_MIXED_CASE_WORD = re.compile(
    r"(?:Ma?c|D[aeiu]|L[ae]|Van|Fitz|[dl])[A-Z][a-z]+|PhDs?|[BM]Sc|pH|GmbH"
)
_CAMEL_CASE = re.compile(r"[a-z][A-Z]|[A-Z]{3}[a-z]{2}")
_QUANTITY = re.compile(r"\d+([^\W\d]+[23]?)?")
_PROGRAM_SYNTAX = re.compile(r"_|::|->|\(\)|\+\+|#|&|[^\W\d]=|^(?i:ctrl|alt|shift|cmd|win|fn)\+")
_SEPARATOR = re.compile(r"[-./+=]")


@functools.lru_cache(maxsize=1 << 14)
def is_identifier(word: str, is_uppercase_line: bool) -> bool:
    """``word`` consists of Latin letters and digits, and the punctuation between them."""
    if _PROGRAM_SYNTAX.search(word):
        return True
    if any(map(_is_dotted_name, word.split("/"))):
        return True
    if any(_is_code(part, is_uppercase_line) for part in _SEPARATOR.split(word)):
        return True
    parts = word.split("-")
    return any(
        _is_hyphenated_code(left, right, is_uppercase_line)
        for left, right in zip(parts, parts[1:], strict=False)
    )


def _is_dotted_name(word: str) -> bool:
    *stems, suffix = word.split(".")
    if not stems or not suffix[:1].isalpha():
        return False
    if suffix.lower() in FILE_EXTENSIONS or suffix.lower() in _TOP_LEVEL_DOMAINS:
        return not suffix.istitle() or len(stems) > 1
    if suffix in ("c", "h"):
        return len(stems[-1]) > 2
    # The rest are abbreviations (a.k.a, Ph.D), or sentences with no space after the period.
    if min(len(stems[-1]), len(suffix)) < 2:
        return False
    return len(stems) > 1 or (word.islower() and suffix not in ENGLISH_WORDS)


def _is_code(part: str, is_uppercase_line: bool) -> bool:
    if part.lower() in UNITS and part.isalpha():
        return False
    if part.isalpha():
        return bool(_CAMEL_CASE.search(part)) and not _MIXED_CASE_WORD.fullmatch(part)
    if quantity := _QUANTITY.fullmatch(part):
        unit = quantity[1] or "s"
        if len(unit) == 1 and unit.isupper() and not is_uppercase_line:
            return unit not in "LVW"  # 3D, 5G
        return unit.lower() not in UNITS and not unit.islower()
    return bool(part) and part not in UNITS


def _is_hyphenated_code(left: str, right: str, is_uppercase_line: bool) -> bool:
    if left.isalpha() and right[:1].isdecimal():
        is_prose = left.islower() and len(left) > 5  # "samurai-1600"; but "utf-8"
        return left.lower() not in _NUMBER_PREFIXES and not is_prose
    return left.isdecimal() and right.isalpha() and right.isupper() and not is_uppercase_line
