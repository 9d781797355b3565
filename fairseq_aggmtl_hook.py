"""Patches the fairseq modules that fail on current Python and torch, as they are imported.

fairseq's commands import fairseq before they read ``--user-dir``, so the plugin is too late for
this. ``fairseq_aggmtl_hook.pth`` imports this module at every interpreter start-up instead, which
is why it is outside the package and imports nothing that start-up has not already loaded.
It also imports the plugin where fairseq needs it but would not import it.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from contextlib import AbstractContextManager
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    type Executor = Callable[[ModuleType], None]


_PLUGIN_NAMES = ("agg_multitask", "fairseq_aggmtl")


def _patch_optional_types(module: "ModuleType", execute: "Executor") -> None:
    """fairseq detects ``Optional[X]`` by its string form, which is ``X | None`` on Python 3.14."""
    from typing import get_args

    execute(module)
    interpret = module.interpret_dc_type

    def interpret_dc_type(field_type: "Any") -> "Any":
        arguments = get_args(field_type)
        return arguments[0] if type(None) in arguments else interpret(field_type)

    vars(module)["interpret_dc_type"] = interpret_dc_type


def _patch_jit_script(module: "ModuleType", execute: "Executor") -> None:
    """torch 2.16 has no ``torch.jit.script``. The decorated functions also run uncompiled."""
    import torch

    if hasattr(torch.jit, "script"):
        execute(module)
        return
    vars(torch.jit)["script"] = lambda function: function
    try:
        execute(module)
    finally:
        del vars(torch.jit)["script"]


def allow_namespace() -> "AbstractContextManager[None]":
    """Allows the data types in a fairseq checkpoint that ``weights_only`` rejects, in a block.

    They are the command's arguments, and the numeric arrays in the meters of ``--eval-bleu``.
    """
    from argparse import Namespace

    import numpy as np
    from numpy._core import multiarray
    from torch.serialization import get_safe_globals, safe_globals

    allowed: list[Any] = [Namespace, np.ndarray, np.dtype]
    allowed += [type(np.dtype(name)) for name in ("int32", "int64", "float32", "float64")]
    for name in ("_reconstruct", "scalar"):  # NumPy 1 wrote the second path
        function = getattr(multiarray, name)
        allowed += [function, (function, f"numpy.core.multiarray.{name}")]
    # On exit, safe_globals would also remove an entry that the host program added.
    return safe_globals([each for each in allowed if each not in get_safe_globals()])


def _patch_checkpoint_loading(module: "ModuleType", execute: "Executor") -> None:
    """fairseq's own ``torch.load`` calls fail on its checkpoints without these types."""
    from functools import partial, update_wrapper

    def load_with_types(load: "Callable[..., Any]", /, *args: "Any", **kwargs: "Any") -> "Any":
        with allow_namespace():
            return load(*args, **kwargs)

    execute(module)
    for name in ("load_checkpoint_to_cpu", "load_ema_from_checkpoint"):
        if load := getattr(module, name, None):
            setattr(module, name, update_wrapper(partial(load_with_types, load), load))


def _patch_from_pretrained(module: "ModuleType", execute: "Executor") -> None:
    """fairseq's hub interface has no hook for a task, and takes its tokenizer from the config."""
    from functools import wraps

    execute(module)
    load = module.BaseFairseqModel.from_pretrained.__func__

    @wraps(load)
    def from_pretrained(
        cls: type, model_name_or_path: "Any", *args: "Any", **kwargs: "Any"
    ) -> "Any":
        checkpoint_file = args[0] if args else kwargs.get("checkpoint_file", "model.pt")
        if not _is_plugin_model(str(model_name_or_path), str(checkpoint_file)):
            return load(cls, model_name_or_path, *args, **kwargs)
        from fairseq_aggmtl.inference.hub import load_pretrained

        return load_pretrained(model_name_or_path, *args, **kwargs)

    module.BaseFairseqModel.from_pretrained = classmethod(from_pretrained)


def _is_plugin_model(path: str, checkpoint_file: str) -> bool:
    """Whether ``path`` is a run, or the checkpoint names our task. Nothing is unpickled."""
    import zipfile

    if all(os.path.isfile(os.path.join(path, name)) for name in ("run.json", "text.json")):
        return True
    if os.path.isdir(path):
        path = os.path.join(path, checkpoint_file.split(os.pathsep)[0])
    try:
        with zipfile.ZipFile(path) as archive:
            names = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            content = b"".join(map(archive.read, names))
    except (OSError, zipfile.BadZipFile):
        return False
    # The task's name and the key of its state. A pickled string follows its 32-bit length.
    return any(len(s).to_bytes(4, "little") + s in content for s in (b"agg_multitask", b"aggmtl"))


def _patch_import_advice(module: "ModuleType", execute: "Executor") -> None:
    """A speech task advises tensorboardX when it is imported, in the output of every command."""
    import logging

    logger = logging.getLogger(module.__name__)
    was_disabled = logger.disabled
    names_plugin = any(name in word for name in _PLUGIN_NAMES for word in sys.argv[1:])
    logger.disabled |= names_plugin or "fairseq_cli.hydra_train" in sys.modules
    try:
        execute(module)
    finally:
        logger.disabled = was_disabled


def _patch_hydra_parser(module: "ModuleType", execute: "Executor") -> None:
    """Python 3.14's argparse rejects a help text of Hydra's that is not a string."""
    from argparse import ArgumentParser

    execute(module)
    build_parser = module.get_args_parser

    def get_args_parser() -> ArgumentParser:
        ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
        try:
            return build_parser()
        finally:
            del ArgumentParser._check_help  # type: ignore[attr-defined]

    vars(module)["get_args_parser"] = get_args_parser


def _patch_hydra_command(module: "ModuleType", execute: "Executor") -> None:
    """fairseq-hydra-train parses no flags, and imports a plugin only once training has started."""
    import warnings

    # Hydra deprecates these in fairseq's own code, about which a user can do nothing.
    warnings.filterwarnings("ignore", r"(?s).*(The version_base parameter|ConfigStore schema)")
    import fairseq_cli.train  # noqa: F401  (first, or a model's import sets the log level to DEBUG)

    execute(module)
    run_job = module._hydra_main

    def run_job_for_task(cfg: "Any", **kwargs: "Any") -> "Any":
        from fairseq.utils import import_user_module
        from hydra.core.hydra_config import HydraConfig
        from omegaconf import OmegaConf

        task_name = OmegaConf.select(cfg, "task._name")
        if task_name != "agg_multitask":  # a plugin may have registered a subclass of it
            import_user_module(cfg.common)
            if "fairseq_aggmtl.tasks" not in sys.modules:
                return run_job(cfg, **kwargs)
        import fairseq_aggmtl.tasks  # noqa: F401
        from fairseq_aggmtl.compat import is_own_task
        from fairseq_aggmtl.training.hydra_config import run_hydra_job

        if not (is_own_task(task_name) and HydraConfig.initialized()):
            return run_job(cfg, **kwargs)
        return run_hydra_job(cfg, HydraConfig.get().runtime.cwd)

    vars(module)["_hydra_main"] = run_job_for_task


class UserDirPath(list[str]):
    """The package's ``__path__``, which lets ``--user-dir`` work after the package is imported.

    In that case fairseq only tests whether its spelling of the directory is in ``__path__``. If
    not, it fails with "not globally unique"; if so, it skips ``tasks/`` and registers nothing.
    """

    def __contains__(self, directory: object) -> bool:
        real_paths = map(os.path.realpath, self)
        if not isinstance(directory, str) or os.path.realpath(directory) not in real_paths:
            return False
        import fairseq_aggmtl.tasks  # noqa: F401

        return True


_PATCHES = {
    "fairseq.dataclass.utils": _patch_optional_types,
    "fairseq.models.model_utils": _patch_jit_script,
    "fairseq.checkpoint_utils": _patch_checkpoint_loading,
    "fairseq.models.fairseq_model": _patch_from_pretrained,
    "fairseq.tasks.text_to_speech": _patch_import_advice,
    "hydra._internal.utils": _patch_hydra_parser,
    "fairseq_cli.hydra_train": _patch_hydra_command,
}


class _PatchingFinder:
    @staticmethod
    def find_spec(
        name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in _PATCHES:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.loader:
            execute = spec.loader.exec_module  # each source file has a loader of its own
            vars(spec.loader)["exec_module"] = lambda module: _PATCHES[name](module, execute)
        return spec


sys.meta_path.insert(0, _PatchingFinder)
# Where .pth files are not processed (pip install --target), the package imports this module late.
for _name in ("fairseq.checkpoint_utils", "fairseq.models.fairseq_model"):
    if _name in sys.modules:
        _PATCHES[_name](sys.modules[_name], lambda _: None)
