"""Translates the parts of a long input at once, so that text processing leaves no core idle.

The parts depend only on the input, so the number of cores changes no translation.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from fairseq_aggmtl.utils.workers import map_in_order

THREAD_PART_LINES, PROCESS_PART_LINES = 250, 500
_THREAD_COUNT = 3  # one processes text while the back end has the batches of the others

# It takes the lines of a part and the part's index, and has one result for each line.
type TranslatePart[Result] = Callable[[list[str], int], list[Result]]


def translate_in_threads[Result](
    translate: Callable[[list[str]], list[Result]], lines: Sequence[str]
) -> list[Result]:
    """For a back end that searches without the interpreter lock."""
    parts = _split_by_length(lines, THREAD_PART_LINES)
    with ThreadPoolExecutor(_THREAD_COUNT) as executor:
        results = executor.map(translate, ([lines[index] for index in part] for part in parts))
        return _restore_order(parts, results)


def translate_in_processes[Result](
    translate: TranslatePart[Result], lines: Sequence[str]
) -> list[Result]:
    """For torch on a CPU, whose threads the workers divide. ``translate`` must be picklable."""
    import torch

    parts = _split_by_length(lines, PROCESS_PART_LINES)
    items = [([lines[index] for index in part], number) for number, part in enumerate(parts)]
    worker_count = min(torch.get_num_threads(), len(parts))
    call = functools.partial(_call_with_threads, translate, torch.get_num_threads() // worker_count)
    results = map_in_order(call, items, worker_count, memory_advice="lower OMP_NUM_THREADS")
    return _restore_order(parts, (each for _, each in results))


def _call_with_threads[Result](
    translate: TranslatePart[Result], thread_count: int, item: tuple[list[str], int]
) -> list[Result]:
    import torch

    torch.set_num_threads(thread_count)
    return translate(*item)


def _split_by_length(lines: Sequence[str], max_lines: int) -> list[list[int]]:
    """Indices, the longest lines first: batches stay full, and the workers finish together."""
    if len(lines) <= max_lines:
        return [list(range(len(lines)))]
    order = np.argsort([-len(line) for line in lines], kind="stable")
    return [part.tolist() for part in np.array_split(order, -(-len(lines) // max_lines))]


def _restore_order[Result](parts: list[list[int]], results: Iterable[list[Result]]) -> list[Result]:
    by_index = dict(zip(chain(*parts), chain.from_iterable(results), strict=True))
    return [by_index[index] for index in range(len(by_index))]
