import json
import os
import re
import shutil

import pytest

from fairseq_aggmtl.storage.run import read_history
from tests import slurm, toy
from tests.commands import NARROW, PLUGIN, SMALL, aggmtl, run_checked, run_process, wait_until
from tests.experiments.test_running import QUICK
from tests.fork_server import start_server

SYSTEMS = ["--system", "base: --aux-tasks none", "--system", "back: --synthetic back"]

# Records what it is given, and numbers the jobs from 1.
SBATCH = """#!/bin/sh
{ echo "$@"; grep -o 'cells/[a-z0-9-]*' | tr '\\n' ' '; echo; } >>"$0.log"
echo "$(($(wc -l <"$0.log") / 2));cluster"
"""


def submit_to_stubs(corpus, data, directory, monkeypatch, config):
    """The lines of the log of ``SBATCH``, on a cluster for which scontrol prints ``config``."""
    toy.write_lines(directory / "sbatch", [SBATCH]).chmod(0o755)
    toy.write_lines(directory / "scontrol", ["#!/bin/sh", f"echo '{config}'"]).chmod(0o755)
    monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")
    options = [*SYSTEMS, "--seeds", 2, "--shards", 2, "--mono", f"ja={corpus}/mono.ja"]
    aggmtl("experiment", data, directory / "work", *options, "--slurm", "--sbatch", "--time=5")
    return (directory / "sbatch.log").read_text().replace("cells/", "").split("\n")


@pytest.mark.parametrize(
    "config, array, task",
    [
        ("MaxArraySize   = 1", ["--array=0-0"], "_0"),
        ("MaxArraySize = 9\nSchedulerParameters = defer,max_array_tasks=1", ["--array=0-0"], "_0"),
        ("MaxArraySize   = 0", [], ""),
    ],
)
def test_no_array_exceeds_the_clusters_limit(
    corpus, data, tmp_path, monkeypatch, config, array, task
):
    log = submit_to_stubs(corpus, data, tmp_path, monkeypatch, config)
    assert [len(line.split()) for line in log[1::2]] == [1] * 6 + [0]
    assert [re.findall(r"--array\S*", line) for line in log[:-1:2]] == [array] * 7
    teacher, shards = f"1{task}", f"3{task}:4{task}"
    dependencies = re.findall(r"afterany:(\S+)", " ".join(log))
    assert dependencies == [teacher, teacher, shards, shards, "1:2:3:4:5:6"]


def test_each_array_waits_for_just_the_cells_that_it_needs(corpus, data, tmp_path, monkeypatch):
    lines = submit_to_stubs(corpus, data, tmp_path, monkeypatch, "MaxArraySize = 2")
    assert [line.split() for line in lines[1::2]] == [
        ["base-seed1", "base-seed2"],
        ["augment-ja-0", "augment-ja-1"],
        ["back-seed1", "back-seed2"],
        [],
    ]
    dependencies = [
        line.split()[2].removeprefix("--dependency=afterany:") for line in lines[2:-1:2]
    ]
    assert dependencies == ["1_0", "2_0:2_1", "1:2:3"] and "--time=5" in lines[0]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not shutil.which("slurmctld"):
        pytest.skip("Slurm is not installed (Debian's slurm-wlm)")
    with slurm.start_cluster(tmp_path_factory.mktemp("slurm")) as env:
        yield env | start_server()


@pytest.mark.slow
def test_an_experiment_on_a_real_slurm(cluster, corpus, data, tmp_path):
    mono = toy.write_lines(tmp_path / "mono", toy.get_lines("mono", "ja") * 50)  # two chunks
    options = [*SYSTEMS, "--system", "broken: --aux-ratio -1", "--seeds", 1, "--shards", 2]
    # The first stage has two cells, and the cluster's MaxArraySize is 1.
    options += ["--mono", f"ja={mono}", "--slurm", *QUICK]
    run_checked("aggmtl", "experiment", data, tmp_path / "100% work", *options, env=cluster)
    wait_until(lambda: not slurm.read_command_output(cluster, "squeue", "--noheader"), seconds=400)
    (table,) = json.loads((tmp_path / "100% work/report.json").read_text())["tables"]
    assert [line["system"] for line in table["lines"]] == ["base", "back"]
    assert [cell.split(".")[0] for cell in table["unfinished"]] == ["broken-seed1"]


@pytest.mark.slow
def test_sruns_tasks_train_together_or_are_told_how_to(cluster, data, tmp_path):
    command = ["srun", "--ntasks", 2, "fairseq-train", data, *PLUGIN, *SMALL, *NARROW]
    output = run_checked(
        *command, "--distributed-world-size", 2, "--save-dir", tmp_path, env=cluster
    )
    assert "2 processes, each on" in output and read_history(tmp_path)[-1].updates == 6
    apart = run_process(
        *command, "--max-update", 150, "--save-dir", tmp_path / "apart", env=cluster
    )
    assert "pass --distributed-world-size 2" in apart.stderr
