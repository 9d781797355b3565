"""Imports fairseq for our own commands and the API, faster and without configuring logging."""

import functools
import importlib
import logging
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

# fairseq imports these for two classification tasks, in a third of its whole start-up.
_LAZY_MODULES = ("sklearn", "sklearn.metrics", "scipy.stats")


def import_fairseq() -> None:
    # fairseq sets up the root logger, and advises installing tensorboardX through it.
    # logging.basicConfig does nothing while that logger has a handler.
    handler = logging.NullHandler()
    logging.root.addHandler(handler)
    lazy_modules = {
        name: _create_lazy_module(name) for name in _LAZY_MODULES if name not in sys.modules
    }
    sys.modules.update(lazy_modules)
    try:
        importlib.import_module("fairseq")
    finally:
        logging.root.removeHandler(handler)
        for name in lazy_modules:
            del sys.modules[name]


def _create_lazy_module(name: str) -> ModuleType:
    """A module whose functions import the real one when they are called."""

    def call_function(function: str, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(importlib.import_module(name), function)(*args, **kwargs)

    def get_attribute(key: str) -> Any:
        if key.startswith("_"):
            raise AttributeError(key)
        submodule_name = f"{name}.{key}"
        return (
            _create_lazy_module(submodule_name)
            if submodule_name in _LAZY_MODULES
            else functools.partial(call_function, key)
        )

    module = module_from_spec(ModuleSpec(name, None))
    vars(module)["__getattr__"] = get_attribute
    return module
