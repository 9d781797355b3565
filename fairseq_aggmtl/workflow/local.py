"""Running cells on this machine, a few at a time."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from subprocess import Popen
from typing import NamedTuple

from fairseq_aggmtl.utils.progress import print_note
from fairseq_aggmtl.utils.workers import count_available_cores
from fairseq_aggmtl.workflow.cells import Cell, build_cell_command, find_prerequisites
from fairseq_aggmtl.workflow.devices import VISIBLE_DEVICES, list_gpus
from fairseq_aggmtl.workflow.processes import find_flag_value, start_process

_POLL_INTERVAL_SECONDS = 0.2


class _Job(NamedTuple):
    cell: Cell
    gpus: list[str]
    process: "Popen[bytes]"


def run_locally(cells: Sequence[Cell], job_count: int) -> list[Cell]:
    """Run each cell once those that it needs have ended. Returns the cells that failed."""
    thread_variables = (
        {"OMP_NUM_THREADS": str(max(count_available_cores() // job_count, 1))}
        if job_count > 1
        else {}
    )
    gpus = list_gpus() if job_count > 1 else []
    waiting, failed = list(cells), []
    running: list[_Job] = []
    with ExitStack() as stack:
        while waiting or running:
            unfinished = [*waiting, *(job.cell for job in running)]
            ready = [cell for cell in waiting if not find_prerequisites(cell, unfinished)]
            for cell in ready[: job_count - len(running)]:
                waiting.remove(cell)
                assigned_gpus = _assign_gpus(cell, gpus, running)
                env = thread_variables | (
                    {VISIBLE_DEVICES: ",".join(assigned_gpus)} if assigned_gpus else {}
                )
                suffix = f" (GPU {env[VISIBLE_DEVICES]})" if assigned_gpus else ""
                print_note(f"[{len(cells) - len(waiting)}/{len(cells)}] {cell.directory}{suffix}")
                process = stack.enter_context(start_process(build_cell_command(cell), env))
                running.append(_Job(cell, assigned_gpus, process))
            while all(job.process.poll() is None for job in running):
                time.sleep(_POLL_INTERVAL_SECONDS)
            failed += [job.cell for job in running if job.process.poll()]
            running = [job for job in running if job.process.returncode is None]
    return failed


def _assign_gpus(cell: Cell, gpus: Sequence[str], running: Iterable[_Job]) -> list[str]:
    """The GPUs with the fewest running cells: one, or the cell's --distributed-world-size."""
    load = Counter(gpu for job in running for gpu in job.gpus)
    world_size = find_flag_value(cell.commands[0].arguments, "--distributed-world-size") or ""
    return sorted(gpus, key=load.__getitem__)[: int(world_size) if world_size.isdecimal() else 1]
