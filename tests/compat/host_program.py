"""A program that uses fairseq, and then this package. Usage: host_program.py RUN USER_DIR...

It prints a JSON object of observations. Each runs in a forked process, so that all of them share
one import of fairseq.
"""

import argparse
import json
import logging
import os
import random
import resource
import sys
import traceback
import warnings

import fairseq
import numpy as np
import torch
from fairseq.file_io import PathManager
from fairseq.models.transformer import TransformerModel
from fairseq.registry import REGISTRIES
from fairseq.trainer import Trainer

RUN, *USER_DIRS = sys.argv[1:]
SENTENCE = "猫は本を買った。"


def count_page_faults():
    bytearray(1 << 26)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(3):
        bytearray(1 << 26)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


def capture_state():
    owners = [module for name, module in sys.modules.items() if name.startswith("fairseq.")]
    attributes = {
        f"{owner.__name__}.{name}": id(value)
        for owner in (*owners, PathManager, Trainer)
        for name, value in vars(owner).items()
        if callable(value)
    }
    return attributes | {
        "excepthook": sys.excepthook,
        "warning filters": list(warnings.filters),
        "root logger": (logging.root.level, list(logging.root.handlers)),
        "moses config": REGISTRIES["tokenizer"]["dataclass_registry"]["moses"],
        "safe globals": set(torch.serialization.get_safe_globals()),
        "threads": torch.get_num_threads(),
        "random": (random.getstate(), np.random.get_state()[1].tolist()),
        "torch random": torch.get_rng_state().tolist(),
        "environment": dict(os.environ),
    }


def use_python_api():
    before, fault_counts = capture_state(), [count_page_faults()]
    import fairseq_aggmtl.tasks
    from fairseq_aggmtl.compat.allocator import keep_freed_memory

    fairseq_aggmtl.Translator.load(RUN).translate([SENTENCE], to="en", top_k=2)
    TransformerModel.from_pretrained(RUN).translate(SENTENCE)
    after = capture_state()
    fault_counts.append(count_page_faults())
    keep_freed_memory()
    fault_counts.append(count_page_faults())
    modules = {name.rpartition(".")[0] for name in before}
    names = before.keys() | {name for name in after if name.rpartition(".")[0] in modules}
    return {
        "changed": sorted(name for name in names if before.get(name) != after.get(name)),
        "fault_counts": fault_counts,
        "evaluated": fairseq.utils.eval_str_list("2**-10"),
    }


def translate_without_import():
    assert "fairseq_aggmtl" not in sys.modules
    return TransformerModel.from_pretrained(RUN).translate(SENTENCE)


def import_user_directory(user_dir, is_imported_first):
    if is_imported_first:
        import fairseq_aggmtl  # noqa: F401
    fairseq.utils.import_user_module(argparse.Namespace(user_dir=user_dir))
    return fairseq.tasks.get_task("agg_multitask").__name__


def run_forked(function, *arguments):
    read_descriptor, write_descriptor = os.pipe()
    if not os.fork():
        try:
            result = function(*arguments)
        except Exception:
            result = traceback.format_exc()
        os.write(write_descriptor, json.dumps(result).encode())
        os._exit(0)
    os.close(write_descriptor)
    with os.fdopen(read_descriptor) as pipe:
        return json.load(pipe)


observations = {
    "api": run_forked(use_python_api),
    "from_pretrained": run_forked(translate_without_import),
    "user_dirs": [
        run_forked(import_user_directory, user_dir, is_imported_first)
        for user_dir in USER_DIRS
        for is_imported_first in (False, True)
    ],
}
print(json.dumps(observations))
