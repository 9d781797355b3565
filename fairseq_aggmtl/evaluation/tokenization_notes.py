"""Notes for text that is still tokens or subwords, whose scores are not those of raw text."""

import re
from collections.abc import Sequence

from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.tokens import CONTINUES, JOIN, SPACE
from fairseq_aggmtl.utils.progress import print_note

_SAMPLE_SIZE = 1000
_MIN_SUBWORD_LINE_SHARE = 0.02
_SUBWORD_MARKER = re.compile(
    rf"(?<=[^\s@]){CONTINUES}(?= |$)|{SPACE}(?=\w)|(?<=\w )##(?=[^\W\d])|{JOIN}"
)
_PUNCTUATION = ".,?!।"


def report_tokenized_text(name: str, lines: Sequence[str], language: Language) -> None:
    """The text is scored as it is, since another tool's tokenization cannot be undone exactly."""
    sample = lines[:: len(lines) // _SAMPLE_SIZE + 1]
    consequence = "so the scores are not comparable with those of raw text"
    command = f"`aggmtl detokenize --lang {language.code}`"
    markers = [match[0] for line in sample if (match := _SUBWORD_MARKER.search(line))]
    if len(markers) > _MIN_SUBWORD_LINE_SHARE * len(sample):
        marker = max(markers, key=markers.count)
        tool = command if marker in (CONTINUES, JOIN) else "the tool that split them"
        print_note(
            f"{name}: the text has subword markers ({marker}), {consequence}; "
            f"join the subwords with {tool}"
        )
    elif language.has_spaces and _has_detached_punctuation("\n".join(sample), language):
        print_note(
            f"{name}: the text is tokenized (it has spaces before punctuation), {consequence}; "
            f"detokenize it, for example with {command}"
        )


def _has_detached_punctuation(text: str, language: Language) -> bool:
    """Whether a space precedes most of the marks that ``language`` attaches to a word."""
    marks = "".join(mark for mark in _PUNCTUATION if " " not in language.detokenize(["a", mark]))
    if not marks:
        return False
    # The periods of ". . ." are not counted.
    spaces = re.findall(rf"[^\s.]( ?)[{re.escape(marks)}](?!\S| \.)", text)
    return 2 * spaces.count(" ") > len(spaces)
