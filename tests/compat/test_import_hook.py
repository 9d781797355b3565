"""The start-up hook, in new interpreters that never import the package."""

import json
import sys

from tests.commands import NARROW, parse_output_lines, run_checked

HOOK_MODULES = """
import os, sys  # as site.py does
before = set(sys.modules)
import fairseq_aggmtl_hook
print(sorted(set(sys.modules) - before))
"""

BARE_IMPORT = """
import argparse, sys, torch
before = dir(torch.jit), torch.serialization.get_safe_globals()
import fairseq
torch.save({"value": argparse.Namespace(), "extra_state": {"ema": {"w": torch.ones(1)}}}, "a.pt")
assert fairseq.checkpoint_utils.load_ema_from_checkpoint("a.pt")["model"]["w"] == 1
assert before == (dir(torch.jit), torch.serialization.get_safe_globals())
torch.serialization.add_safe_globals([argparse.Namespace])
fairseq.checkpoint_utils.load_ema_from_checkpoint("a.pt")
torch.load("a.pt")  # the host program's own entry is still there
torch.serialization.clear_safe_globals()
"""

# One interpreter runs the commands in turn, since each import of fairseq takes seconds.
RUN_COMMANDS = """
import importlib, json
for name, *arguments in json.loads(sys.argv[1]):
    sys.argv = [name, *arguments]
    importlib.import_module(f"fairseq_cli.{name}").cli_main()
assert "fairseq_aggmtl" not in sys.modules
"""


def test_the_hook_is_loaded_at_start_up_and_imports_nothing_else(pytestconfig):
    program = "import sys; print('fairseq_aggmtl_hook' in sys.modules, 'torch' in sys.modules)"
    assert run_checked(sys.executable, "-c", program) == "True False\n"
    loaded = run_checked(sys.executable, "-S", "-c", HOOK_MODULES, cwd=pytestconfig.rootpath)
    assert loaded == "['fairseq_aggmtl_hook']\n"


def test_stock_fairseq_works_without_the_plugin_and_leaves_torch_unchanged(corpus, tmp_path):
    splits = [f"--{split}pref={corpus}/dev" for split in ("train", "valid", "test")]
    training = ["data-bin", "--arch", "transformer", *NARROW, "--optimizer", "adam"]
    training += ["--batch-size", "30", "--max-update", "1", "--num-workers", "0"]
    decoding = ["data-bin", "--path", "checkpoints/checkpoint_last.pt", "--max-len-b", "3"]
    decoding += ["--required-batch-size-multiple", "1"]  # stock fairseq omits the remainder
    commands = [
        ["preprocess", "-s", "ja", "-t", "en", *splits],
        ["train", *training],
        ["generate", *decoding, "--num-workers", "0"],
    ]
    program = BARE_IMPORT + RUN_COMMANDS
    output = run_checked(sys.executable, "-c", program, json.dumps(commands), cwd=tmp_path)
    assert len(parse_output_lines(output)) == 30
