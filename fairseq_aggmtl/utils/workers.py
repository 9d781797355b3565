"""Mapping over chunks in worker processes, in order and in bounded memory."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from itertools import chain, islice
from typing import Any

from fairseq_aggmtl.utils.errors import UserError

_MAX_DEFAULT_WORKERS = 8
# With forkserver, Python 3.14's default, each worker imports the package again, and two helper
# processes outlive the command.
_CONTEXT = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
_worker_function: Callable[[Any], Any]  # set only in a worker


def count_available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def get_default_worker_count() -> int:
    return min(count_available_cores(), _MAX_DEFAULT_WORKERS)


def map_in_order[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int,
    memory_advice: str = "pass fewer --workers",
) -> Iterator[tuple[Item, Result]]:
    """Each item with its result. ``Executor.map`` would read all the items first.

    A worker gets ``function`` once, and a forked one shares the memory that it refers to.
    """
    remaining = iter(items)
    head = list(islice(remaining, 2))
    if workers == 1 or len(head) < 2:
        yield from ((item, function(item)) for item in chain(head, remaining))
        return
    pending: deque[tuple[Item, Future[Result]]] = deque()
    try:
        with ProcessPoolExecutor(workers, _CONTEXT, _initialize_worker, (function,)) as pool:
            for item in chain(head, remaining):
                pending.append((item, pool.submit(_call_worker_function, item)))
                if len(pending) > 2 * workers:
                    completed_item, future = pending.popleft()
                    yield completed_item, future.result()
            for completed_item, future in pending:
                yield completed_item, future.result()
    except BrokenExecutor:
        raise UserError(f"a worker was killed; if memory ran out, {memory_advice}") from None


def _call_worker_function(item: Any) -> Any:
    return _worker_function(item)


def _initialize_worker(function: Callable[[Any], Any]) -> None:
    global _worker_function
    _worker_function = function

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it
    threading.Thread(target=exit_with_parent, daemon=True).start()
