"""The progress of a training run, as a bar on a terminal and as plain lines elsewhere."""

import logging
import shutil
import sys
import time
from dataclasses import dataclass

from fairseq_aggmtl.storage.run import Validation
from fairseq_aggmtl.utils.progress import ProgressBar

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_REDRAWS = 0.25
_MAX_SECONDS_BETWEEN_LINES = 120


@dataclass(frozen=True)
class Status:
    update_count: int
    final_update: int | None
    may_end_early: bool  # then ``final_update`` and ``seconds_left`` are upper bounds
    seconds_left: float | None
    loss: float | None
    validation: Validation | None  # the latest

    def format_line(self, *, lists_directions: bool) -> str:
        bound = "at most " if self.may_end_early else ""
        parts = [f"update {self.update_count:,}"]
        if self.final_update:
            parts[0] += f"/{self.final_update:,}"
        if self.seconds_left is not None:
            parts.append(f"{bound}{format_duration(self.seconds_left)} left")
        if self.loss is not None:
            parts.append(f"loss {self.loss:.2f}")
        if self.validation and self.validation.bleu:
            parts.append(f"dev BLEU {self.validation.mean_bleu:.1f}")
            if lists_directions:
                scores = (f"{name} {bleu:.1f}" for name, bleu in self.validation.bleu.items())
                parts[-1] += f" ({', '.join(scores)})"
        elif self.validation and (losses := self.validation.loss.values()):
            parts.append(f"dev loss {sum(losses) / len(losses):.2f}")
        return ", ".join(parts)


def format_duration(seconds: float) -> str:
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {whole_seconds:02} s" if minutes else f"{whole_seconds} s"


class LineDisplay:
    """Logs a line every ``update_interval`` updates, and after each validation."""

    def __init__(self, update_interval: int) -> None:
        self._update_interval = update_interval
        self._line_time = time.monotonic()

    def is_due(self, update_count: int) -> bool:
        is_overdue = time.monotonic() - self._line_time > _MAX_SECONDS_BETWEEN_LINES
        return is_overdue or update_count % self._update_interval == 0

    def show_status(self, status: Status) -> None:
        self._line_time = time.monotonic()
        logger.info(status.format_line(lists_directions=True))

    def close(self) -> None:
        pass


class BarDisplay:
    def __init__(self) -> None:
        # With its own measurement, tqdm hides the bar on a terminal that reports a size of 0.
        columns, rows = shutil.get_terminal_size()
        self._bar = ProgressBar(bar_format="{desc}", ncols=columns, nrows=rows, file=sys.stderr)
        self._redraw_time = 0.0

    def is_due(self, update_count: int) -> bool:
        return time.monotonic() - self._redraw_time > _SECONDS_BETWEEN_REDRAWS

    def show_status(self, status: Status) -> None:
        self._redraw_time, bar = time.monotonic(), self._bar
        bar.ncols = shutil.get_terminal_size().columns - 1
        bar.n, bar.total = status.update_count, status.final_update
        bar.bar_format = "{desc} |{bar}|" if status.final_update else "{desc}"
        bar.set_description_str(status.format_line(lists_directions=False))

    def close(self) -> None:
        self._bar.close()
