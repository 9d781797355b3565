"""Running the real commands: in this process where that is quicker, or as a user would."""

import argparse
import contextlib
import importlib
import io
import json
import logging
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import torch
from click.testing import CliRunner
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

import fairseq_aggmtl.tasks  # noqa: F401
from fairseq_aggmtl.cli.main import aggmtl as command_group
from fairseq_aggmtl.compat.trainer import clear_best_score
from fairseq_aggmtl.experiments.presets import PRESETS

torch.serialization.add_safe_globals([argparse.Namespace])  # tests call torch.load directly

ROOT = Path(__file__).parent.parent
PLUGIN = ["--user-dir", str(ROOT / "fairseq_aggmtl"), "--task", "agg_multitask"]
SMALL = [*PRESETS["tiny"].format_flags().split(), "--max-tokens", "500", "--max-update", "6"]
SMALL += ["--aux-ratio", "0.5"]  # so that the toy models learn to stem
SMALL += ["--autocast", "off"]  # the same models and tolerances on every CPU
NARROW = ["--encoder-embed-dim", "48", "--decoder-embed-dim", "48"]
NARROW += ["--encoder-layers", "1", "--decoder-layers", "1"]


TORCH_IMPORT_PROBE = [
    sys.executable,
    "-c",
    "import sys; from fairseq_aggmtl.cli.main import main; main(); print('torch' in sys.modules)",
]


def run_process(*command, stdin="", cwd=None, env=None):
    return subprocess.run(
        list(map(str, command)),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        cwd=cwd,
        env=env,
    )


def run_checked(*command, **kwargs):
    result = run_process(*command, **kwargs)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


def aggmtl(*arguments):
    result = CliRunner().invoke(command_group, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def prepare(corpus, out, *flags, lang="en"):
    splits = [f"--{split}={corpus / split}" for split in ("train", "dev", "test")]
    return aggmtl("prepare", "--lang", lang, *splits, "--out", out, "--bpe-merges", 100, *flags)


def fairseq(tool, *arguments):
    """What the command printed, and the JSON records that it logged."""
    module = importlib.import_module(f"fairseq_cli.{tool}")
    clear_best_score()  # left by an earlier run in this process
    printed, logged = io.StringIO(), io.StringIO()
    handler, root = logging.StreamHandler(logged), logging.getLogger()
    root.addHandler(handler)
    root.setLevel(logging.INFO)
    try:
        with (
            mock.patch.object(sys, "argv", [tool, *map(str, arguments)]),
            contextlib.redirect_stdout(printed),
        ):
            module.cli_main()
    except SystemExit as exit_error:
        assert exit_error.code == 0
    finally:
        root.removeHandler(handler)
    records = [
        json.loads(line) for line in logged.getvalue().split("\n") if line.startswith('{"epoch')
    ]
    return printed.getvalue(), records


def train(data, run, *flags):
    return fairseq(
        "train", data, *PLUGIN, *SMALL, *NARROW, "--log-format", "json", "--save-dir", run, *flags
    )[1]


def generate(data, models, *flags):
    return fairseq("generate", data, *PLUGIN, "--path", ":".join(map(str, models)), *flags)[0]


def parse_output_lines(output, kind="D"):
    """The text of fairseq's lines of one kind, by sentence number."""
    rows = (line[2:].split("\t") for line in output.split("\n") if line.startswith(f"{kind}-"))
    return dict(sorted((int(row[0]), row[-1]) for row in rows))


def parse_training_flags(*arguments):
    with mock.patch.object(sys, "argv", ["train"]):
        parser = options.get_training_parser()
    return options.parse_args_and_arch(parser, list(map(str, arguments)))


def setup_task(data, *flags):
    """The task and the config that these flags give fairseq-train."""
    arguments = [data, *PLUGIN, *SMALL, *NARROW, "--save-dir", data / "no-run", *flags]
    cfg = convert_namespace_to_omegaconf(parse_training_flags(*arguments))
    return tasks.setup_task(cfg.task), cfg


def list_minibatches(task, **limits):
    task.load_dataset("train", data_selector=None)
    batches = task.get_batch_iterator(task.dataset("train"), **{"max_tokens": 500, **limits})
    return list(batches.next_epoch_itr())


def load_weights(path):
    return torch.load(path)["model"]


def have_same_weights(first, second):
    first, second = load_weights(first), load_weights(second)
    return all(torch.equal(first[name], second[name]) for name in first)


def read_files(directory):
    return {
        str(p.relative_to(directory)): p.read_bytes()
        for p in directory.rglob("[!.]*")
        if p.is_file()
    }


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.3)
