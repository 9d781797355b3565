"""Progress and notes go to standard error, as a bar only on a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 30


class ProgressBar(tqdm):
    # tqdm's default is a multiprocessing lock, whose resource tracker outlives the command.
    _lock = threading.RLock()


def print_note(message: str) -> None:
    ProgressBar.write(message, file=sys.stderr)


@contextmanager
def track_progress(
    label: str, total: int | None = None, unit: str = "lines"
) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each number of completed items."""
    done_count, last_report_time = 0, time.monotonic()
    with ProgressBar(
        desc=label, total=total, unit=f" {unit}", leave=False, disable=None, delay=1
    ) as bar:

        def advance_progress(count: int) -> None:
            nonlocal done_count, last_report_time
            done_count += count
            bar.update(count)
            if bar.disable and time.monotonic() - last_report_time > _SECONDS_BETWEEN_LINES:
                last_report_time = time.monotonic()
                print_note(f"{label}: {done_count:,}{f' of {total:,}' if total else ''} {unit}")

        yield advance_progress
