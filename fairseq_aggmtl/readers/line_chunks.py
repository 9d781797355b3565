"""Groups the lines of a file or a pipe into chunks of bounded size."""

import os
import stat
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from fairseq_aggmtl.readers.text_files import STDIN, read_lines

MAX_CHUNK_LINES = 10_000
MAX_CHUNK_CHARACTERS = 1_500_000
# A pipe's first chunk keeps filling while it gains this many lines in this time. Each later one
# fills while its predecessor is processed, so `cat FILE |` usually gives the chunks of FILE.
_FAST_LINE_COUNT, _FIRST_CHUNK_SECONDS = 500, 0.1


def read_line_chunks(path: Path, encoding: str | None = None) -> Iterator[list[str]]:
    """A chunk of a pipe or a terminal has the lines that have arrived, and never waits for more."""
    lines = read_lines(path, encoding)
    return _ReadAheadBuffer(lines).iterate_chunks() if _can_block(path) else group_lines(lines)


def group_lines(lines: Iterable[str]) -> Iterator[list[str]]:
    chunk = _Chunk()
    for line in lines:
        chunk.add_line(line)
        if chunk.is_full():
            yield chunk.take_lines()
    if chunk.lines:
        yield chunk.take_lines()


def _can_block(path: Path) -> bool:
    if path == STDIN:
        return not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode)
    return not path.is_file()


class _Chunk:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._character_count = 0

    def add_line(self, line: str) -> None:
        self.lines.append(line)
        self._character_count += len(line)

    def is_full(self) -> bool:
        return len(self.lines) >= MAX_CHUNK_LINES or self._character_count >= MAX_CHUNK_CHARACTERS

    def take_lines(self) -> list[str]:
        lines, self.lines, self._character_count = self.lines, [], 0
        return lines


class _ReadAheadBuffer:
    """A thread reads up to one chunk ahead, since ``select`` cannot see Python's own buffers."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines, self._chunk = lines, _Chunk()
        self._condition = threading.Condition()
        self._is_finished = False
        self._error: Exception | None = None

    def iterate_chunks(self) -> Iterator[list[str]]:
        threading.Thread(target=self._read_lines, daemon=True).start()
        timeout = _FIRST_CHUNK_SECONDS
        while lines := self._take_lines(timeout):
            yield lines
            timeout = 0
        if self._error:
            raise self._error

    def _take_lines(self, timeout: float) -> list[str]:
        """Waits for one line, and then for as long as more arrive fast. Empty at the end."""
        with self._condition:
            self._condition.wait_for(lambda: self._is_finished or self._chunk.lines)
            line_count = 0
            while not self._condition.wait_for(self._is_chunk_ready, timeout):
                if len(self._chunk.lines) < line_count + _FAST_LINE_COUNT:
                    break
                line_count = len(self._chunk.lines)
            self._condition.notify()
            return self._chunk.take_lines()

    def _is_chunk_ready(self) -> bool:
        return self._is_finished or self._chunk.is_full()

    def _read_lines(self) -> None:
        try:
            for line in self._lines:
                with self._condition:
                    self._chunk.add_line(line)
                    if len(self._chunk.lines) == 1 or self._chunk.is_full():
                        self._condition.notify()
                    self._condition.wait_for(lambda: not self._chunk.is_full())
        except Exception as error:  # raised in the consumer, after the lines that precede it
            self._error = error
        with self._condition:
            self._is_finished = True
            self._condition.notify()
