"""Recognizes the lines of SRT and WebVTT files that are structure, and not text to translate."""

import re
from enum import Enum, auto

_TIMESTAMP = r"(?:\d{1,3}:)?\d{1,2}:\d{1,2}(?:[.,:]\d{1,3})?"
_TIME_LINE = re.compile(rf"{_TIMESTAMP}\s*-->\s*{_TIMESTAMP}(?:\s+[A-Za-z]\w*:\S+)*")
# A title must be set off, since a sentence can start with the same word.
_HEADER = re.compile(r"WEBVTT(?:\s+(?:(?i:file)|[-–(].*|\w+:.*))?")
_HEADER_FIELD = re.compile(r"[A-Za-z][\w-]*[:=].*")
_BLOCK_START = re.compile(r"NOTE(?:[ \t].*)?|STYLE|REGION")
_SENTENCE_END = tuple(".!?。！？")


class _State(Enum):
    PLAIN_TEXT = auto()
    HEADER = auto()
    BLOCK = auto()  # NOTE, STYLE or REGION
    BETWEEN_CUES = auto()
    IDENTIFIER = auto()
    CUE = auto()


def is_time_line(line: str) -> bool:
    """Whether ``line`` is a cue's start and end time, with any settings."""
    return "-->" in line and bool(_TIME_LINE.fullmatch(_strip_line(line)))


class SubtitleScanner:
    """Classifies the lines of one input, in order and with no lookahead."""

    def __init__(self) -> None:
        self._state = _State.PLAIN_TEXT
        self._is_webvtt = False

    def is_structure(self, line: str) -> bool:
        """Whether ``line`` must be copied. Blank lines must be passed too, since they end a cue.

        The first cue number of an SRT file precedes all evidence of the format. It is not reported,
        and is copied as any line without words is.
        """
        line = _strip_line(line)
        if is_time_line(line):
            self._state = _State.CUE
            return True
        if self._state is not _State.CUE and _HEADER.fullmatch(line):
            self._state, self._is_webvtt = _State.HEADER, True
            return True
        if self._state is _State.PLAIN_TEXT:
            return False
        if not line:
            self._state = _State.BETWEEN_CUES
            return True
        self._state = self._select_next_state(line)
        if self._state is _State.PLAIN_TEXT:
            self._is_webvtt = False
        return self._state not in (_State.CUE, _State.PLAIN_TEXT)

    def _select_next_state(self, line: str) -> _State:
        match self._state:
            case _State.CUE | _State.BLOCK:
                return self._state
            case _State.HEADER if _HEADER_FIELD.fullmatch(line):
                return _State.HEADER
            case _State.BETWEEN_CUES if self._is_webvtt and _BLOCK_START.fullmatch(line):
                return _State.BLOCK
            case _State.BETWEEN_CUES | _State.HEADER if line.isdecimal():
                return _State.IDENTIFIER
            # WebVTT allows any identifier, but a sentence here is more probably stray cue text.
            case _State.BETWEEN_CUES if self._is_webvtt:
                return _State.CUE if line.endswith(_SENTENCE_END) else _State.IDENTIFIER
        return _State.PLAIN_TEXT


def _strip_line(line: str) -> str:
    return line.removeprefix("\ufeff").strip()
