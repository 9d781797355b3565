"""Joins the processes that torchrun or srun has started, on GPUs or without them.

fairseq ignores torchrun unless it is also told the world size, divides by the number of GPUs where
there are none, and defaults to a backend and a wrapper that need one.
"""

import functools
import os
import subprocess
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from fairseq.distributed import utils

from fairseq_aggmtl.compat import is_own_task, trainer
from fairseq_aggmtl.compat.process import configure_command_process
from fairseq_aggmtl.compat.saving import patch_directory_check
from fairseq_aggmtl.compat.training_log import capture_training_log
from fairseq_aggmtl.utils.errors import UserError

_FIRST_PORT, _PORT_COUNT = 10_000, 20_000  # below the range of Linux's ephemeral ports


@functools.cache
def install_patch() -> None:
    call_main = utils.call_main

    @functools.wraps(call_main)
    def call_main_for_task(cfg: Any, main: Any, **kwargs: Any) -> None:
        if not is_own_task(getattr(cfg.task, "_name", None)):
            call_main(cfg, main, **kwargs)
            return
        options = cfg.distributed_training
        if options.distributed_init_method is None:
            _apply_launcher_environment(options)
        if options.distributed_init_method is None and options.distributed_port <= 0:
            _check_local_world_size(options.distributed_world_size)
        if options.distributed_init_method and (cfg.common.cpu or not torch.cuda.is_available()):
            options.distributed_backend, options.ddp_backend = "gloo", "legacy_ddp"
            options.distributed_no_spawn = True
        try:
            with _capture_log(cfg, main):
                call_main(cfg, functools.partial(_run_main, main, os.getpid()), **kwargs)
        finally:
            if torch.distributed.is_initialized():  # or torch warns, and may abort, at exit
                torch.distributed.destroy_process_group()

    utils.call_main = call_main_for_task


def _run_main(main: Any, parent_pid: int, cfg: Any, **kwargs: Any) -> None:
    is_spawned = os.getpid() != parent_pid
    if is_spawned:  # then it has parsed no arguments
        configure_command_process()
        trainer.install_patch()
    with patch_directory_check(), _capture_log(cfg, main) if is_spawned else nullcontext():
        main(cfg, **kwargs)


def _capture_log(cfg: Any, main: Any) -> AbstractContextManager[None]:
    if "should_stop_early" not in getattr(main, "__globals__", ()):  # it is not fairseq-train's
        return nullcontext()
    return capture_training_log(is_concise=cfg.common.log_format is None)


def _apply_launcher_environment(options: Any) -> None:
    env = os.environ
    if int(env.get("WORLD_SIZE", 1)) > 1 and {"MASTER_ADDR", "RANK", "LOCAL_RANK"} <= set(env):
        address, names = "env://", ("WORLD_SIZE", "RANK", "LOCAL_RANK")
    elif int(env.get("SLURM_STEP_NUM_TASKS", 0)) == options.distributed_world_size > 1:
        hosts = subprocess.check_output(
            ["scontrol", "show", "hostnames", env["SLURM_STEP_NODELIST"]]
        )
        job_port = (
            _FIRST_PORT + (100 * int(env["SLURM_JOB_ID"]) + int(env["SLURM_STEP_ID"])) % _PORT_COUNT
        )
        port = options.distributed_port if options.distributed_port > 0 else job_port
        address = f"tcp://{hosts.split()[0].decode()}:{port}"
        names = ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_LOCALID")
    else:
        return
    options.distributed_init_method, options.distributed_no_spawn = address, True
    options.distributed_world_size, options.distributed_rank, local_rank = (
        int(env[n]) for n in names
    )
    options.device_id = local_rank % max(
        torch.cuda.device_count(), 1
    )  # a task may see only one GPU


def _check_local_world_size(world_size: int) -> None:
    """Without a launcher, fairseq starts one process for each GPU."""
    if world_size > max(torch.cuda.device_count(), 1):
        raise UserError(
            f"--distributed-world-size {world_size} needs as many GPUs, and there are "
            f"{torch.cuda.device_count()}; start that many processes with torchrun or srun"
        )


def format_srun_hint() -> str:
    """What to add to an error when srun's tasks each train independently, into one directory."""
    task_count = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    is_independent = task_count > 1 and not torch.distributed.is_initialized()
    return (
        f", or pass --distributed-world-size {task_count} to join srun's tasks"
        if is_independent
        else ""
    )
