"""Loads checkpoints for this plugin without letting one run code. Other tasks are unaffected."""

import errno
import functools
import pickle
import textwrap
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils
from fairseq.dataclass.utils import overwrite_args_by_name
from omegaconf import OmegaConf

from fairseq_aggmtl.compat import TASK_NAME, selects_own_task
from fairseq_aggmtl.compat.config_validation import validate_checkpoint
from fairseq_aggmtl.compat.stock_checkpoint import convert_stock_checkpoint
from fairseq_aggmtl.storage.manifest import LFS_POINTER_PREFIX
from fairseq_aggmtl.storage.run import BEST, STATE_KEY, ModelMetadata
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.permissions import check_read_permission
from fairseq_aggmtl_hook import allow_namespace

State = dict[str, Any]

_ZIP_HEADER = b"PK"
# Otherwise a file could evade validation by claiming to belong to another task.
_requires_own_checkpoints = ContextVar("requires_own_checkpoints", default=False)


def read_checkpoint(path: Any, *, mmap: bool = False) -> State:
    """The validated contents, with the config as plain values. ``mmap`` defers reading tensors."""
    with _report_load_errors(path), allow_namespace():
        # An explicit weights_only also overrides TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD.
        state = torch.load(path, "cpu", weights_only=True, mmap=mmap and zipfile.is_zipfile(path))
        if STATE_KEY in (state.get("task_state") or ()):
            validate_checkpoint(state, path)
        else:
            convert_stock_checkpoint(state, Path(path))
    state["task_state"]["location"] = str(path)  # fairseq does not tell a task which file it loads
    return state


def load_checkpoint(path: Any, arg_overrides: Mapping[str, Any] | None = None) -> State:
    """``load_checkpoint_to_cpu``, with validation before OmegaConf resolves any value."""
    state = read_checkpoint(path)
    with _report_load_errors(path):
        state["cfg"] = OmegaConf.create(state["cfg"], flags={"allow_objects": True})
        if arg_overrides:
            overwrite_args_by_name(state["cfg"], arg_overrides)
        return checkpoint_utils._upgrade_state_dict(state)


@contextmanager
def require_own_checkpoints() -> Iterator[None]:
    """Within this, fairseq's loading functions validate every checkpoint for this plugin's task."""
    token = _requires_own_checkpoints.set(True)
    try:
        yield
    finally:
        _requires_own_checkpoints.reset(token)


def install_patch() -> None:
    load, load_ensemble = (
        checkpoint_utils.load_checkpoint_to_cpu,
        checkpoint_utils.load_model_ensemble_and_task,
    )

    @functools.wraps(load)
    def load_validated(path: Any, arg_overrides: Any = None, *args: Any, **kwargs: Any) -> State:
        if not _requires_own_checkpoints.get():
            state = load(path, arg_overrides, *args, **kwargs)
            if not _is_own_checkpoint(state):
                return state
        return load_checkpoint(path, arg_overrides)

    @functools.wraps(load_ensemble)
    def load_validated_ensemble(
        filenames: Any, arg_overrides: Any = None, task: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        is_own_task = getattr(task, "requires_own_checkpoints", False)
        if not (is_own_task or (task is None and selects_own_task(arg_overrides or {}))):
            return load_ensemble(filenames, arg_overrides, task, *args, **kwargs)
        for filename in filenames:
            check_read_permission(Path(filename))
        if task is None and Path(filenames[0]).is_file():  # fairseq builds it from the first config
            ModelMetadata.from_state(read_checkpoint(filenames[0], mmap=True)["task_state"])
        try:
            with require_own_checkpoints():
                return load_ensemble(filenames, arg_overrides, task, *args, **kwargs)
        except OSError as error:
            if not str(error).startswith("Model file not found"):
                raise
            raise UserError(str(error)) from None
        except (AssertionError, RuntimeError, TypeError, ValueError) as error:
            if not (arg_overrides or "loading state_dict" in str(error)):
                raise
            raise UserError(
                f"the model in {', '.join(map(str, filenames))} cannot be built from its config "
                f"and any --model-overrides: {_summarize_message(str(error))}"
            ) from error

    checkpoint_utils.load_checkpoint_to_cpu = load_validated
    checkpoint_utils.load_model_ensemble_and_task = load_validated_ensemble


def _is_own_checkpoint(state: State) -> bool:
    task_config = getattr(state.get("cfg"), "task", None)
    task_names = (getattr(task_config, key, None) for key in ("_name", "task"))
    return STATE_KEY in (state.get("task_state") or ()) or TASK_NAME in task_names


@contextmanager
def _report_load_errors(path: Any) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, UserError):
        raise
    except Exception as error:  # torch and pickle raise most types, depending on the damage
        raise UserError(f"{path} {_describe_load_error(error, path)}") from error


def _describe_load_error(error: Exception, path: Any) -> str:
    """The cause of a failed load, as a predicate of ``path``."""
    message = str(error)
    if isinstance(error, IsADirectoryError):
        return f"is a directory; pass a checkpoint file, such as {Path(path) / BEST}"
    if isinstance(error, MemoryError) or "can't allocate memory" in message:
        return "cannot be loaded: out of memory"
    if "Unsupported global" in message:
        return "holds Python objects that could run code; not loaded"
    # In a truncated archive torch can seek to a negative offset, which is EINVAL.
    if isinstance(error, OSError) and error.strerror and error.errno != errno.EINVAL:
        return f"cannot be read: {error.strerror}"
    with open(path, "rb") as file:
        header = file.read(len(LFS_POINTER_PREFIX))
    if not header:
        return "is empty; restore it from a copy"
    if header == LFS_POINTER_PREFIX:
        return "is a Git LFS pointer; run `git lfs pull`"
    if header.startswith(_ZIP_HEADER) and not zipfile.is_zipfile(path):
        return "is cut short; restore it from a copy"
    if not header.startswith((_ZIP_HEADER, pickle.PROTO)):
        return "is not a PyTorch checkpoint"
    cause = f"{type(error).__name__}: {_summarize_message(message)}"
    return f"is damaged or is not a fairseq checkpoint ({cause})"


def _summarize_message(message: str) -> str:
    return textwrap.shorten(message, 200)
