import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.storage.run import read_history
from fairseq_aggmtl.training.reporting import select_best_metric
from tests.commands import PLUGIN, fairseq, setup_task, train


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--aux-tasks stem", "unknown name"),
        ("--aux-ratio -0.5", "0 or more"),
        ("--max-tokens 3", "no example"),
        ("--length-scale 0", "^--length-scale 0.0 must be finite and above 0"),
        ("--no-task-tag --no-language-tag", "look the same"),
        ("--synthetic back", "aggmtl augment"),
        ("--corpora dev", "unknown name"),
        ("--best-checkpoint-metric chrf", "chrf is not computed.*bleu_ja-en"),
        ("--encoder-attention-heads 5", "divisible by num_heads"),
        ("--optimizer lamb", "install apex"),
        ("--store-ema", "^--store-ema keeps"),
        ("--bf16", "^--bf16 .*--autocast"),
        ("--fp16 --cpu", "^--fp16 needs a GPU"),
        ("--arch bart_base", "^--arch bart_base is not"),
        ("--criterion ctc", "^--criterion ctc is not"),
        ("--arch lstm --r-drop 1", "^--r-drop 1.0 needs"),
        ("--lr 0.1,0.2", "^--lr 0.1,0.2 lists"),
        ("--skip-remainder-batch", "^--skip-remainder-batch does not apply"),
        ("--zero-sharding os", "^--zero-sharding os is not"),
        ("--distributed-world-size 999", "^--distributed-world-size 999 needs"),
        ("--patience 2 --disable-validation", "^--patience 2 needs validation"),
        ("--max-update 0 --max-epoch 1001", "^--max-epoch 1001 is over the limit"),
        ("--update-freq 1,0", "^--update-freq 1,0 must be 1 or more"),
        ("--max-tokens-valid many", "^--max-tokens-valid many must be"),
        ("--seed -1", "^--seed -1 must be"),
        ("--stop-min-lr nan", "^--stop-min-lr nan is not a number"),
    ],
)
def test_a_refused_flag_is_named_and_leaves_no_run_directory(data, tmp_path, flags, message):
    with pytest.raises(UserError, match=message) as error_info:
        train(data, tmp_path / "run", *flags.split())
    assert "\n" not in str(error_info.value) and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "flags, missing",
    [
        ("", "--arch"),
        ("--arch lstm", "--optimizer"),
        ("--arch lstm --optimizer sgd", "--max-tokens or --batch-size"),
    ],
)
def test_a_missing_flag_is_named(data, tmp_path, flags, missing):
    with pytest.raises(UserError, match=f"{missing} is required"):
        fairseq("train", data, *PLUGIN, "--save-dir", tmp_path, *flags.split())


def test_the_metric_decides_whether_higher_is_better(data):
    _, cfg = setup_task(data, "--lr-scheduler", "reduce_lr_on_plateau")
    for metric, is_maximized in (("bleu", True), ("ppl", False), ("bleu_ja-en", True)):
        cfg.checkpoint.best_checkpoint_metric = metric
        select_best_metric(cfg, ["mt-jf"], ["ja-en"])
        assert cfg.checkpoint.maximize_best_checkpoint_metric == is_maximized
        assert cfg.lr_scheduler.maximize_best_checkpoint_metric == is_maximized


def test_a_convolutional_model_trains(data, tmp_path):
    layers = ["--encoder-layers", "[(48, 3)]", "--decoder-layers", "[(48, 3)]"]
    flags = ["--arch", "fconv", *layers, "--optimizer", "adam", "--max-tokens", 500]
    flags += ["--max-update", 1, "--max-valid-steps", 0]
    fairseq("train", data, *PLUGIN, *flags, "--save-dir", tmp_path)
    assert read_history(tmp_path)[-1].loss["mt-jf"] > 0
