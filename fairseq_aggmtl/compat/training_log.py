"""Routes the log of a training command: all of it to a file, and a selection to the console.

fairseq logs its whole config and every save to standard output, and ``--log-file`` omits most
loggers. That flag's file is also created before the command is validated.
"""

import logging
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fairseq_aggmtl.utils.progress import ProgressBar

logger = logging.getLogger(__name__)

DETAIL = {"is_detail": True}  # as the ``extra`` of a record, omits it from the concise output


class TrainingLog(logging.Handler):
    """Buffers the records until ``start``, so that a refused command writes no file."""

    def __init__(self, *, is_concise: bool) -> None:
        super().__init__()
        self.setFormatter(
            logging.Formatter(
                "%(asctime)s | %(levelname)s | %(name)s | %(message)s", "%Y-%m-%d %H:%M:%S"
            )
        )
        self.is_concise = is_concise  # otherwise fairseq's own handler writes to the console
        self.exit_stack = ExitStack()  # closed when training ends, while records are still routed
        self._buffer: list[logging.LogRecord] | None = []
        self._path: Path | None = None

    def start(self, path: Path | None, header: Sequence[str]) -> None:
        """Appends to ``path`` from now on. ``header`` precedes the buffered notes."""
        records, self._buffer, self._path = self._buffer or [], None, path
        self.append_text("".join(f"{self.format(record)}\n" for record in records))
        for line in header:
            logger.info(line)
        for record in filter(_is_note, records):
            self._print_record(record)

    def discard_buffer(self) -> None:
        """In place of ``start``, for a command that has nothing to train."""
        self._buffer = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING or (self._buffer is None and _is_note(record)):
            self._print_record(record)
        if self._buffer is not None:
            record.msg, record.args = record.getMessage(), None  # its objects may change
            self._buffer.append(record)
        elif self._path:
            self.append_text(f"{self.format(record)}\n")

    def append_text(self, text: str) -> None:
        if not (path := self._path):
            return
        try:
            with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(text)
        except OSError as error:
            self._path = None
            logger.warning(f"cannot write {path} ({error.strerror}); training continues without it")

    def _print_record(self, record: logging.LogRecord) -> None:
        if not self.is_concise:
            return
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        try:
            ProgressBar.write(prefix + logging.Formatter().format(record), file=sys.stdout)
            sys.stdout.flush()
        except (OSError, UnicodeError):
            self.handleError(record)


def get_training_log() -> TrainingLog | None:
    """None outside ``capture_training_log``, as when a program calls fairseq's ``main`` itself."""
    return next((each for each in logging.root.handlers if isinstance(each, TrainingLog)), None)


@contextmanager
def capture_training_log(*, is_concise: bool) -> Iterator[None]:
    """Handlers that write elsewhere than to the console, such as Hydra's file, stay active."""
    log = TrainingLog(is_concise=is_concise)
    streams = (sys.stdout, sys.stderr) if is_concise else ()
    with ExitStack() as stack:
        for handler in list(logging.root.handlers):
            if getattr(handler, "stream", None) in streams:
                logging.root.removeHandler(handler)
                stack.callback(logging.root.addHandler, handler)
        logging.root.addHandler(log)
        stack.callback(logging.root.removeHandler, log)
        try:
            with log.exit_stack:
                yield
        except Exception:
            log.append_text(traceback.format_exc())
            raise


def _is_note(record: logging.LogRecord) -> bool:
    return (
        record.levelno == logging.INFO
        and record.name.startswith("fairseq_aggmtl.")
        and not getattr(record, "is_detail", False)
    )
