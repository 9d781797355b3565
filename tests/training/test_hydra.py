"""fairseq-hydra-train does what fairseq-train does with the same settings."""

import json
from pathlib import Path

import pytest
import yaml

from fairseq_aggmtl import Translator, UserError
from fairseq_aggmtl.experiments.preset_configs import format_preset_config
from fairseq_aggmtl.experiments.presets import PRESETS
from fairseq_aggmtl.training.hydra_config import convert_config_to_flags
from tests.commands import (
    PLUGIN,
    ROOT,
    aggmtl,
    fairseq,
    have_same_weights,
    parse_training_flags,
    read_files,
    run_checked,
    run_process,
)

CONFIGS = ROOT / "fairseq_aggmtl/configs"
TINY = ["fairseq-hydra-train", "--config-path", "pkg://fairseq_aggmtl.configs"]
TINY += ["--config-name", "tiny"]
SETTINGS = {
    "model.encoder_embed_dim": 32,
    "model.encoder_layers": 1,
    "dataset.max_tokens": 500,
    "dataset.max_valid_steps": 1,
    "dataset.batch_size_valid": 2,
    "optimization.max_update": 4,
    "common.seed": 3,
}
OVERRIDES = [f"++{key}={value}" for key, value in SETTINGS.items()]
FLAGS = [f"--{key.split('.')[1].replace('_', '-')}={value}" for key, value in SETTINGS.items()]
USER_CONFIG = """
common: {user_dir: fairseq_aggmtl, seed: 1}
task:
  {_name: agg_multitask, data: data, aux_tasks: [st-jj, im], autocast: off,
   source_lang: en, target_lang: ja, eval_bleu: true}
model: {_name: agg_tiny, encoder: {embed_dim: 32, layers: "${dataset.max_valid_steps}"}}
dataset: {max_tokens: 500, max_valid_steps: 1, batch_size_valid: 2}
optimization: {max_update: 2, lr: [0.01]}
checkpoint: {best_checkpoint_metric: loss}
optimizer: {_name: adam, adam_betas: "(0.9, 0.98)"}
"""


def convert_config(text):
    config = {"task": {"_name": "agg_multitask", "data": "data"}, "model": {"_name": "agg_tiny"}}
    for name, section in yaml.safe_load(text).items():
        config[name] = config.get(name, {}) | section
    return convert_config_to_flags(config, Path.cwd())


@pytest.mark.parametrize("name", PRESETS)
def test_each_shipped_config_is_current_and_equals_its_flags(name, data):
    text = (CONFIGS / f"{name}.yaml").read_text()
    assert text == format_preset_config(name), "run `make configs`"
    config = {k: v for k, v in yaml.safe_load(text).items() if k not in ("defaults", "hydra")}
    config["task"]["data"] = str(data)
    flags = [data, *PLUGIN, *PRESETS[name].format_flags().split()]
    converted = [*convert_config_to_flags(config, Path.cwd()), *PLUGIN]
    assert parse_training_flags(*converted) == parse_training_flags(*flags)


@pytest.mark.usefixtures("fork_server")
def test_a_config_gives_the_run_of_the_same_flags_and_resumes(data, tmp_path):
    expected, run = tmp_path / "flags", tmp_path / "run"
    flags = [*PLUGIN, *PRESETS["tiny"].format_flags().split(), *FLAGS]
    fairseq("train", data, *flags, "--save-dir", expected)
    command = [*TINY, f"task.data={data}", "checkpoint.save_dir=run", *OVERRIDES]
    run_checked(*command, "optimization.stop_time_hours=1e-9", cwd=tmp_path)
    # The seed, which has a default in fairseq's schema, comes from the run.
    assert "resuming at update 1" in run_checked(*command[:-1], cwd=tmp_path)
    assert have_same_weights(expected / "checkpoint_last.pt", run / "checkpoint_last.pt")
    assert json.loads((run / "run.json").read_text()) == json.loads(
        (expected / "run.json").read_text()
    )
    assert read_files(run).keys() == read_files(expected).keys()
    assert sorted(tmp_path.iterdir()) == [expected, run]
    aggmtl("export", run, "--out", tmp_path / "export")
    assert len(Translator.load(run).translate(["猫"], to="en")) == 1

    result = run_process(*command[:-1], "common.seed=1", cwd=tmp_path)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "was trained with --seed 3 (now 1)" in result.stderr.splitlines()[-1]


@pytest.mark.usefixtures("fork_server")
def test_a_users_own_config_trains_a_sweep_in_hydras_directories(data, tmp_path):
    (tmp_path / "data").symlink_to(data)
    (tmp_path / "own.yaml").write_text(USER_CONFIG)
    command = ["fairseq-hydra-train", "--config-dir", ".", "--config-name", "own", "--multirun"]
    output = run_checked(*command, "common.seed=1,2", "hydra.sweep.dir=sweep", cwd=tmp_path)
    for index in range(2):
        run = tmp_path / f"sweep/{index}/checkpoints"
        settings = json.loads((run / "run.json").read_text())["training_config"]["settings"]
        names = "seed aux_tasks autocast encoder_embed_dim best_checkpoint_metric".split()
        assert [settings[name] for name in names] == [index + 1, "st-jj,im", "off", 32, "loss"]
        assert f"aggmtl translate {run} --from en --to ja" in output


@pytest.mark.parametrize(
    "text, expected",
    [
        ("task: {task_weights: {mt-jf: 1, im: 0.1}}", "--task-weights=mt-jf=1,im=0.1"),
        ("task: {use_run_config: true, monolingual: false}", "--use-run-config"),
        ("optimization: {update_freq: [2, 4], max_update: null}", "--update-freq=2,4"),
        ("model: {relu_dropout: 0.1}", "--relu-dropout=0.1"),
        ("common_eval: {post_process: sentencepiece}", "--post-process=sentencepiece"),
    ],
)
def test_an_option_becomes_its_flag(text, expected):
    assert set(convert_config(text)) - set(convert_config("{}")) == {expected}


@pytest.mark.parametrize(
    "text, message",
    [
        ("task: {aux_ration: 1}", "task.aux_ration is not an option"),
        ("optimizer: {_name: adam, muon_momentum: 0.9}", "optimizer.muon_momentum is not an"),
        ("model: {_name: agg_huge}", "model._name agg_huge is not registered"),
        ("model: {share_all_embeddings: false}", "always true in agg_tiny"),
        ("task: {monolingual: maybe}", "must be true or false"),
        ("{optimizer: {_name: adam, lr: [1]}, optimization: {lr: [2]}}", "keep one"),
        ("task: {data: null}", "task.data is required"),
    ],
)
def test_a_bad_option_is_named(text, message):
    with pytest.raises(UserError, match=message):
        convert_config(text)
