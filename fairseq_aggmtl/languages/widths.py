"""Whether a Japanese or Chinese corpus writes numbers and acronyms at full width.

Both widths are usual. A model reads and writes ASCII, and its output gets the corpus's width.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

WidthClass = Literal["numbers", "acronyms"]  # stored names

# A part of a longer ASCII word, such as a file name, is neither.
_PATTERNS = {
    name: re.compile(f"(?<![!-~])(?:{pattern})(?![!-~])")
    for name, pattern in {"numbers": "[0-9]++(?:[.,:][0-9]++)*+%?", "acronyms": "[A-Z]++"}.items()
}
_ALPHANUMERIC_RUN = re.compile("[0-9A-Za-z０-９Ａ-Ｚａ-ｚ]+")
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)}


def find_widths(line: str) -> Iterator[tuple[WidthClass, bool]]:
    """The class of each number and acronym in a raw line, and whether it has full width."""
    for run in _ALPHANUMERIC_RUN.findall(line):
        if run.isdigit() or (run.isalpha() and run.isupper()):
            yield "numbers" if run.isdigit() else "acronyms", not run.isascii()


def convert_to_full_width(text: str, width_classes: Iterable[WidthClass]) -> str:
    for name in width_classes:
        text = _PATTERNS[name].sub(lambda match: match[0].translate(_FULL_WIDTH), text)
    return text
