"""The Python API leaves its host process unchanged; the commands tune theirs."""

import json
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch
from fairseq import options

from fairseq_aggmtl import Translator
from tests import toy
from tests.commands import PLUGIN, ROOT, aggmtl, generate, run_checked

RUN = ROOT / "tests/folders/5d423b0/run"


@pytest.fixture(scope="module")
def observations(tmp_path_factory):
    user_dirs = [ROOT / "fairseq_aggmtl"]
    if (Path(torch.__file__).parents[1] / "fairseq_aggmtl").exists():  # installed beside fairseq
        user_dirs.append("fairseq_aggmtl")
    program = [sys.executable, Path(__file__).with_name("host_program.py"), RUN, *user_dirs]
    return json.loads(run_checked(*program, cwd=tmp_path_factory.mktemp("host")).splitlines()[-1])


def test_the_api_changes_only_three_functions_that_delegate_for_other_tasks(observations):
    assert observations["api"]["changed"] == [
        "fairseq.checkpoint_utils.load_checkpoint_to_cpu",
        "fairseq.checkpoint_utils.load_model_ensemble_and_task",
        "fairseq.options.parse_args_and_arch",
    ]
    assert observations["api"]["evaluated"] == [2**-10]


@pytest.mark.skipif(sys.platform != "linux", reason="glibc's allocator")
def test_the_api_leaves_the_allocator_untuned(observations):
    initial, after_api, tuned = observations["api"]["fault_counts"]
    assert after_api > initial / 2 and tuned < initial / 10


def test_from_pretrained_imports_the_plugin_itself(observations):
    assert observations["from_pretrained"] == "The cat bought the book."


def test_the_user_dir_is_found_in_any_directory_and_import_order(observations):
    assert set(observations["user_dirs"]) == {"AggMultitask"}


def test_only_commands_for_our_task_tune_the_process(tmp_path):
    def count_tunings(run_program):
        with mock.patch("fairseq_aggmtl.compat.process.keep_freed_memory") as tune:
            run_program()
        return tune.call_count

    def parse_command(*arguments):
        with mock.patch.object(sys, "argv", ["generate", "data", *arguments]):
            options.parse_args_and_arch(options.get_generation_parser())

    path = toy.write_lines(tmp_path / "input", ["猫"])
    assert count_tunings(lambda: aggmtl("translate", RUN, "--to", "en", "-i", path))
    checkpoints = [RUN / "checkpoint_last.pt"]
    assert count_tunings(lambda: generate(RUN.with_name("data"), checkpoints, "-t", "en"))
    assert not count_tunings(lambda: Translator.load(RUN).translate(["猫"], to="en"))
    assert not count_tunings(lambda: parse_command(*PLUGIN[:2], "--task", "translation"))


def test_translating_leaves_logging_unconfigured_and_sklearn_unloaded_but_usable():
    program = f"""
import logging, sys
from fairseq_aggmtl import Translator
Translator.load({str(RUN)!r}).translate(["猫"], to="en")
print(logging.root.handlers, "sklearn" in sys.modules, "scipy.stats" in sys.modules)
from fairseq.criterions import sentence_prediction
assert sentence_prediction.f1_score([1, 0], [1, 0]) == 1
"""
    assert run_checked(sys.executable, "-c", program) == "[] False False\n"
