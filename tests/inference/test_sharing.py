"""One ``Translator`` in several threads and processes, and one command on an open pipe."""

import functools
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from operator import methodcaller

import pytest
import torch

from fairseq_aggmtl import Translator
from tests import toy
from tests.commands import ROOT, run_checked

STORED = ROOT / "tests/folders/5d423b0"
JAPANESE, ENGLISH = toy.get_lines("test", "ja")[:4], toy.get_lines("test", "en")[:4]
# The child exits through the interpreter's finalization, which destroys the inherited models.
FORK_SCRIPT = """
import os, signal, sys
from fairseq_aggmtl import Translator
translator = Translator.load(sys.argv[1])
translator.translate(sys.argv[2:], to="en")
if child := os.fork():
    sys.exit(os.waitpid(child, 0)[1])
signal.alarm(60)
print(*translator.translate(sys.argv[2:], to="en"))
"""


@pytest.mark.parametrize("model", ["run", "export"])
def test_threads_get_the_results_of_a_single_thread(model):
    options = [{"sampling": True, "temperature": 2, "seed": seed} for seed in range(4)]
    calls = [
        methodcaller("nbest", lines, to=target, nbest=2, **each)
        for each in (options if model == "run" else [{"beam": 2}, {"beam": 3}])
        for lines, target in ((JAPANESE, "en"), (ENGLISH, "ja"), (JAPANESE, "stem"))
    ]
    translator = Translator.load(STORED / model)
    with ThreadPoolExecutor(6) as executor:  # first, so that the threads also load the models
        actual = list(executor.map(lambda call: call(translator), calls))
    assert actual == [call(translator) for call in calls]


def test_a_loaded_translator_is_pickled_to_a_spawned_process(tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    translator, translate = Translator.load("export"), methodcaller("translate", JAPANESE, to="en")
    monkeypatch.chdir(tmp_path)
    assert translate(translator) == ENGLISH
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert executor.submit(translate, translator).result() == ENGLISH


def test_a_loaded_run_is_pickled_without_its_weights():
    translator = Translator.load(STORED / "run")
    expected = translator.nbest(JAPANESE, to="en")
    content = pickle.dumps(translator)
    assert len(content) < 1000 and pickle.loads(content).nbest(JAPANESE, to="en") == expected


def test_a_forked_child_translates_with_an_export_and_exits():
    output = run_checked(sys.executable, "-c", FORK_SCRIPT, STORED / "export", JAPANESE[0])
    assert output == f"{ENGLISH[0]}\n"


def test_a_forked_child_translates_with_a_run_after_its_parent_used_openmp():
    translator = Translator.load(STORED / "run")
    translate = functools.partial(
        translator.translate, JAPANESE * 99, to="en", max_len_a=0, max_len_b=2
    )
    torch.set_num_threads(2)
    try:
        expected = translate()
        child = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit(translate() != expected), daemon=True
        )
        child.start()
    finally:
        torch.set_num_threads(1)
    child.join(60)
    assert child.exitcode == 0


def test_a_line_on_an_open_pipe_is_answered_before_the_next_is_written():
    command = ["timeout", "60", "aggmtl", "translate", STORED / "export", "--to", "en"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, encoding="utf-8", **pipes) as process:
        for source, expected in zip([*JAPANESE, ""], [*ENGLISH, ""], strict=True):
            print(source, file=process.stdin, flush=True)
            assert process.stdout.readline() == f"{expected}\n"
    assert process.returncode == 0
