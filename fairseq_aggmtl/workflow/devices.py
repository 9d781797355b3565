"""The devices on which cells run, found without importing torch into this process."""

import os
import platform
import shutil
import subprocess
import sys
from collections import Counter
from itertools import takewhile

VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"

_PRINT_GPU_NAMES = (
    "from torch import cuda\n"
    "for index in range(cuda.device_count()): print(cuda.get_device_name(index))"
)


def list_gpus() -> list[str]:
    """The identifiers of the GPUs that this process may use, as CUDA_VISIBLE_DEVICES takes them."""
    if VISIBLE_DEVICES in os.environ:
        entries = map(str.strip, os.environ[VISIBLE_DEVICES].split(","))
        # CUDA ignores everything from an invalid entry on, such as -1.
        return list(takewhile(lambda e: e.isdecimal() or e.startswith(("GPU-", "MIG-")), entries))
    if not shutil.which("nvidia-smi"):
        return []
    return _read_output_lines(["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"])


def describe_device(*, cpu_only: bool) -> str:
    """What a child process would compute on. A CPU build of torch ignores the visible GPUs."""
    has_gpus = not cpu_only and list_gpus()
    names = _read_output_lines([sys.executable, "-c", _PRINT_GPU_NAMES]) if has_gpus else []
    descriptions = (
        name if count == 1 else f"{count} x {name}" for name, count in Counter(names).items()
    )
    return " + ".join(descriptions) or f"CPU ({platform.machine()})"


def _read_output_lines(command: list[str]) -> list[str]:
    """No lines if the command fails, as it does without a driver."""
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    return [] if result.returncode else result.stdout.splitlines()
