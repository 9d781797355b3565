"""Where the time of a training step goes: on the host, or on the device."""

import time
from pathlib import Path
from typing import Any

import torch
from torch.autograd import DeviceType
from torch.profiler import profile

from benchmarks import mixing

_WAIT_CALLS = ("cudaStreamSynchronize", "cudaDeviceSynchronize", "cudaEventSynchronize")


def profile_steps(data: Path, preset_name: str, device: str, step_count: int) -> dict[str, float]:
    """Means for a step. The profiler slows the host, so the host is timed in a run without it."""
    flags = ["--dropout", "0.1", *(["--cpu"] if device == "cpu" else [])]
    trainer, dataset, plan = mixing.build_trainer(data, preset_name, *flags)
    synchronize = torch.get_device_module(device).synchronize
    clip_gradients, wait_seconds = trainer.clip_grad_norm, []

    def run_steps() -> float:
        start = time.perf_counter()
        for index in range(step_count):
            trainer.train_step([dataset.collater(plan[index % len(plan)])])
        return time.perf_counter() - start

    def wait_and_clip(max_norm: float) -> Any:
        """Clipping is where a step waits for the device."""
        start = time.perf_counter()
        synchronize()
        wait_seconds.append(time.perf_counter() - start)
        return clip_gradients(max_norm)

    run_steps()  # loads the kernels and fills the allocator's cache
    trainer.clip_grad_norm = wait_and_clip
    seconds = run_steps()
    trainer.clip_grad_norm = clip_gradients
    with profile() as profiler:
        run_steps()
    events = [event for event in profiler.events() if not event.is_user_annotation]
    kernels = [event for event in events if event.device_type == DeviceType.CUDA]
    totals = {
        "step, ms": 1000 * seconds,
        "host, without its wait, ms": 1000 * (seconds - sum(wait_seconds)),
        "device, ms": sum(event.device_time_total for event in kernels) / 1000,
        "operator calls": sum(map(_is_outermost_operator, events)),
        "kernels and copies": len(kernels),
        "waits for the device": sum(event.name in _WAIT_CALLS for event in events),
    }
    return {name: total / step_count for name, total in totals.items()}


def _is_outermost_operator(event: Any) -> bool:
    parent = event.cpu_parent
    return event.name.startswith("aten::") and not (parent and parent.name.startswith("aten::"))
