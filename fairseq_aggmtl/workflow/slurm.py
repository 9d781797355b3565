"""Submitting cells to Slurm, as job arrays that wait for the cells they need."""

import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.workflow.cells import Cell, build_cell_command, find_prerequisites
from fairseq_aggmtl.workflow.processes import build_environment

_DEFAULT_MAX_ARRAY_SIZE = 1001  # Slurm's


def submit_cells(
    cells: Sequence[Cell],
    final_command: Sequence[str],
    *,
    log_directory: Path,
    job_name: str,
    options: Sequence[str],
) -> list[str]:
    """Returns the job ids. ``final_command`` runs after all cells, even if some fail."""
    if not shutil.which("sbatch"):
        raise UserError("--slurm needs Slurm's sbatch command, which is not on the PATH")
    log_directory.mkdir(exist_ok=True)
    common_options = [f"--job-name={job_name}", "--ntasks=1", *options]
    common_options.append(f"--output={str(log_directory).replace('%', '%%')}/%A_%a.txt")
    max_array_size = _query_max_array_size()
    use_arrays = max_array_size > 0
    task_ids: dict[Path, str] = {}
    job_ids = []
    while waiting := [cell for cell in cells if cell.directory not in task_ids]:
        ready = [cell for cell in waiting if not find_prerequisites(cell, waiting)]
        for batch in batched(ready, max(max_array_size, 1)):
            dependency_ids = {
                task_ids[other.directory]
                for cell in batch
                for other in find_prerequisites(cell, cells)
            }
            job_id = _submit_job(
                list(map(build_cell_command, batch)),
                sorted(dependency_ids),
                common_options,
                use_arrays,
            )
            job_ids.append(job_id)
            for index, cell in enumerate(batch):
                task_ids[cell.directory] = f"{job_id}_{index}" if use_arrays else job_id
    return [*job_ids, _submit_job([final_command], job_ids, common_options, use_arrays)]


def _query_max_array_size() -> int:
    """The most tasks that the cluster accepts in one array; 0 if arrays are disabled."""
    config = ""
    if shutil.which("scontrol"):
        command = ["scontrol", "show", "config"]
        config = subprocess.run(command, capture_output=True, encoding="utf-8").stdout
    limits = re.findall(r"(?:^MaxArraySize\s*|\bmax_array_tasks)=\s*(\d+)", config, re.MULTILINE)
    return min(map(int, limits), default=_DEFAULT_MAX_ARRAY_SIZE)


def _submit_job(
    commands: Sequence[Sequence[str]],
    dependency_ids: Sequence[str],
    options: Sequence[str],
    as_array: bool,
) -> str:
    cases = (
        f"{index}) exec {shlex.join(arguments)} ;;" for index, arguments in enumerate(commands)
    )
    selector = "$SLURM_ARRAY_TASK_ID" if as_array else "0"
    script = "\n".join(["#!/bin/sh", f"case {selector} in", *cases, "esac\n"])
    array = [f"--array=0-{len(commands) - 1}"] if as_array else []
    # afterany: a failure must not hold up the rest. A cell checks for what it needs by itself.
    dependency_options = (
        [f"--dependency=afterany:{':'.join(dependency_ids)}"] if dependency_ids else []
    )
    result = subprocess.run(
        ["sbatch", "--parsable", *array, *dependency_options, *options],
        input=script,
        capture_output=True,
        encoding="utf-8",
        env=build_environment(),
    )
    if result.returncode:
        raise UserError(" ".join(result.stderr.split()) + "; check --sbatch")
    return result.stdout.strip().split(";")[0]
