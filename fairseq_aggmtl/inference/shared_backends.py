"""Loads each back end once, and makes it safe to use from threads and from a forked child."""

import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from fairseq_aggmtl.inference.backend import InferenceBackend

# One for the process: fairseq's loading and sampling use torch's global state.
_torch_lock = threading.Lock()
_has_inherited_torch = False
_caches: "weakref.WeakSet[BackendCache]" = weakref.WeakSet()


def run_with_torch[Result](function: Callable[[], Result]) -> Result:
    """Calls ``function`` while no other thread of this package uses torch."""
    with _torch_lock:
        if not _has_inherited_torch:
            return function()
        # OpenMP has a pool for each calling thread. The forking thread's has no workers any more,
        # so its next parallel region would wait forever.
        with ThreadPoolExecutor(1) as executor:
            return executor.submit(function).result()


class SerializedBackend:
    """A torch back end that runs one search at a time. A search changes its models' state."""

    def __init__(self, load_backend: Callable[[], InferenceBackend]) -> None:
        self._backend = run_with_torch(load_backend)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def search_batches(self, *args: Any, **kwargs: Any) -> list[Any]:
        return run_with_torch(lambda: list(self._backend.search_batches(*args, **kwargs)))

    def score_batches(self, *args: Any, **kwargs: Any) -> list[Any]:
        return run_with_torch(lambda: self._backend.score_batches(*args, **kwargs))


class BackendCache:
    def __init__(self, *, uses_torch: bool) -> None:
        self._uses_torch = uses_torch
        self._backends: dict[Hashable, InferenceBackend] = {}
        self._lock = threading.Lock()
        _caches.add(self)

    def get_backend(self, key: Hashable, load: Callable[[], InferenceBackend]) -> InferenceBackend:
        with self._lock:
            if key not in self._backends:
                backend = SerializedBackend(load) if self._uses_torch else load()
                self._backends[key] = cast(InferenceBackend, backend)
            return self._backends[key]

    def reset_after_fork(self) -> None:
        self._lock = threading.Lock()
        if not self._uses_torch:
            # CTranslate2's threads are gone. A search would wait for them forever, and so would
            # the destructor, so the models are leaked and loaded again on use.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._backends))
            self._backends = {}


def _reset_after_fork() -> None:
    global _torch_lock, _has_inherited_torch
    _torch_lock, _has_inherited_torch = threading.Lock(), "torch" in sys.modules
    for cache in _caches:
        cache.reset_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
