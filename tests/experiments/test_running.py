import json
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.metadata import version

import pytest

from fairseq_aggmtl.storage.data import read_data_directory
from fairseq_aggmtl.workflow.cells import Cell, Command
from fairseq_aggmtl.workflow.devices import list_gpus
from fairseq_aggmtl.workflow.local import run_locally
from fairseq_aggmtl.workflow.provenance import (
    UNRECORDED,
    compute_source_digest,
    get_current_provenance,
    read_provenance,
)
from tests import toy
from tests.commands import NARROW, read_files, run_process, wait_until

QUICK = ["--updates", 70, "--", *NARROW, "--max-tokens", 600, "--lr", 0.01, "--dropout", 0]
QUICK += ["--validate-interval", 99, "--save-interval", 99]


def save_python_cell(directory, program, dependencies=()):
    cell = Cell(
        directory, [Command([sys.executable, "-c", program], "out", True)], list(dependencies)
    )
    cell.save()
    return cell


def test_a_failed_cell_stops_only_those_that_need_it(tmp_path, capfd):
    broken = save_python_cell(tmp_path / "broken", "print('half'); exit('no luck')")
    slow = save_python_cell(tmp_path / "slow", "import time; time.sleep(0.5); print('slow')")
    reading = f"print(open({str(slow.list_outputs()[0])!r}).read())"
    after_slow = save_python_cell(tmp_path / "after", reading, slow.list_outputs())
    blocked = save_python_cell(tmp_path / "blocked", "print(1)", broken.list_outputs())
    assert run_locally([broken, slow, blocked, after_slow], job_count=3) == [broken, blocked]
    assert (tmp_path / "after/out").read_text() == "slow\n\n"
    assert broken.list_remaining() and blocked.list_remaining()
    errors = capfd.readouterr().err
    assert "broken failed: no luck" in errors and "blocked needs broken" in errors


@pytest.mark.parametrize(
    "visible, expected",
    [(None, ["0", "1"]), ("3, GPU-5f", ["3", "GPU-5f"]), ("2,-1,0", ["2"]), ("", []), ("-1", [])],
)
def test_gpus_are_the_visible_ones(tmp_path, monkeypatch, visible, expected):
    toy.write_lines(tmp_path / "nvidia-smi", ["#!/bin/sh", "echo 0; echo 1"]).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert list_gpus() == expected


def test_each_job_gets_the_least_loaded_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    # The first cell keeps its GPU until the last has ended. With --cpu, no process imports torch.
    scripts = [f"until [ -e {tmp_path}/3/out ]; do sleep 0.1; done", ":", ":", ":"]
    flags = [[], [], [], ["--distributed-world-size", "2"]]
    cells = []
    for index, script in enumerate(scripts):
        arguments = [
            "sh",
            "-c",
            f"{script}; echo $CUDA_VISIBLE_DEVICES",
            "sh",
            "--cpu",
            *flags[index],
        ]
        cells.append(Cell(tmp_path / str(index), [Command(arguments, "out", True)], []))
        cells[-1].save()
    assert run_locally(cells, job_count=2) == []
    assert [cell.list_outputs()[0].read_text().strip() for cell in cells] == ["4", "6", "6", "6,4"]


def test_a_cell_records_its_code_and_device_and_those_of_resumed_training(tmp_path):
    current = get_current_provenance(cpu_only=True)
    assert current.device.startswith("CPU") and f"torch {version('torch')}" in current.code
    training = ["true", "--cpu", "--save-dir"]
    fresh, resumed = (
        Cell(
            path,
            [Command([*training, f"{path}/run"], "trained"), Command(["true", "--cpu"], "output")],
            [],
        )
        for path in (tmp_path / "fresh", tmp_path / "old")
    )
    toy.write_lines(resumed.directory / "run/checkpoint_last.pt", [])
    for cell in (fresh, resumed):
        cell.save()
        cell.run()
    assert read_provenance(fresh.directory, ["trained", "output"]) == [current]
    assert read_provenance(resumed.directory, ["trained"]) == [UNRECORDED, current]
    assert read_provenance(resumed.directory, ["output"]) == [current]


def test_the_source_digest_depends_on_the_code_and_not_its_location(tmp_path):
    for name, line in (("first", "x = 1"), ("copy", "x = 1"), ("edited", "x = 2")):
        toy.write_lines(tmp_path / name / "models/layer.py", [line])
    first, copy, edited = (
        compute_source_digest(tmp_path / name) for name in ("first", "copy", "edited")
    )
    assert first == copy != edited


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_an_experiment_stops_its_training(data, tmp_path, signal_number):
    command = ["aggmtl", "experiment", data, tmp_path, "--system", "a:", "--jobs", "2"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True)
    try:
        wait_until(lambda: len(list(tmp_path.glob("cells/*/log.txt"))) == 2)
        time.sleep(0.5)
        process.send_signal(signal_number)
        assert b"Traceback" not in process.communicate(timeout=20)[1]
    finally:
        with pytest.raises(ProcessLookupError):  # nothing is left to kill
            os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.slow
@pytest.mark.usefixtures("fork_server")
def test_an_experiment_runs_to_its_report_and_is_not_run_twice(corpus, multilingual_data, tmp_path):
    data = multilingual_data
    work, original_data = tmp_path / "実験 1", read_files(data)
    options = ["--system", "base: --aux-tasks none", "--system", "broken: --aux-ratio -1"]
    options += ["--system", "back: --synthetic back", "--mono", f"ja={corpus}/mono.ja"]
    options += ["--seeds", 1, "--pairs", 800, *QUICK]
    first = run_process("aggmtl", "experiment", data, work, *options)
    assert first.returncode == 1 and "--aux-ratio must be 0 or more" in first.stderr
    assert "Unfinished cells are left out: 1 (broken-seed1" in first.stdout
    (table,) = json.loads((work / "report.json").read_text())["tables"]
    assert [line["system"] for line in table["lines"]] == ["base", "back"]
    for line in table["lines"]:
        assert line["figures"]["mean"]["bleu"] > 50 and line["cost"]["updates"] == 70
    assert "Made by fairseq_aggmtl" in first.stdout and "mixes" not in first.stdout
    assert list(table["analyses"]) == ["ja-en", "ja-zh", "en-ja", "zh-ja"]
    (run,), (augmented,) = work.glob("cells/back-*/run"), work.glob("data/synthetic.*")
    for lang in ("en", "zh"):
        assert f"synthetic-ja-{lang}" in (run / "run.json").read_text()
        synthetic = read_data_directory(augmented).get_corpus(f"synthetic-ja-{lang}")
        assert synthetic.record.streams == ["ja", lang, "stem"]
        assert len(set(synthetic.read_raw_lines(lang)) & set(toy.get_lines("mono", lang))) > 20
        assert synthetic.record.made_by["direction"] == f"ja-{lang}"
    assert read_files(data) == original_data

    moved, before = shutil.move(work, tmp_path / "moved"), read_files(tmp_path / "moved/cells")
    second = run_process("aggmtl", "experiment", data, moved, "--only", "back", *options)
    assert second.returncode == 0 and "| back |" in second.stdout
    assert read_files(moved / "cells") == before
