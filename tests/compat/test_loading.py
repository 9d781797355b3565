"""A damaged or untrusted checkpoint gives an error, and runs no code, through every interface."""

import errno
import pickle
import re
import shutil
from argparse import Namespace
from pathlib import Path
from unittest import mock

import fairseq as fairseq_package
import pytest
import torch
from fairseq import checkpoint_utils, hub_utils
from fairseq.models.transformer import TransformerModel
from omegaconf import OmegaConf

from fairseq_aggmtl import Translator, UserError
from fairseq_aggmtl.compat.config_validation import EVALUATED_FIELDS, check_evaluated_fields
from fairseq_aggmtl.storage.run import LAST
from fairseq_aggmtl.storage.training_config import CONFIG_KEY
from tests.commands import PLUGIN, aggmtl, fairseq, generate, train


class CodeOnUnpickling:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def set_model_fields(state, **fields):
    vars(state["cfg"]["model"]).update(fields)


def add_evaluated_code(state, code):
    set_model_fields(state, _name="transformer", adaptive_softmax_cutoff=code)


def disguise_as_stock(state, code):
    add_evaluated_code(state, code)
    state["cfg"]["task"]["_name"] = "translation"
    del state["task_state"]


# Each takes a checkpoint's state, and Python source that creates a marker file.
MODIFICATIONS = {
    "model": (add_evaluated_code, "holds code in adaptive_softmax_cutoff"),
    "bytes": (lambda state, code: add_evaluated_code(state, code.encode()), "holds code"),
    "nested": (
        lambda state, code: set_model_fields(state, encoder=Namespace(xformers_att_config=code)),
        "holds code in xformers_att_config",
    ),
    "criterion": (
        lambda state, code: state["cfg"].update(criterion={"_name": "ctc", "wer_args": code}),
        "holds code in wer_args",
    ),
    "optimizer": (
        lambda state, code: state["task_state"][CONFIG_KEY]["settings"].update(
            optimizer="adam", adam_betas=code
        ),
        "holds code in adam_betas",
    ),
    "resolver": (
        lambda state, code: state["cfg"]["generation"].update(
            print_alignment=f'${{test_eval:"{code}"}}'
        ),
        "holds code in print_alignment",
    ),
    "architecture": (lambda state, _: set_model_fields(state, _name="hf_gpt2"), "not a known"),
    "task": (lambda state, _: state["cfg"]["task"].update(_name="translation"), "another task"),
    "task field": (
        lambda state, _: state["cfg"]["task"].update(task="translation"),
        "another task",
    ),
    "args": (lambda state, _: state.update(args=Namespace(task="translation")), "another task"),
    "disguise": (disguise_as_stock, "holds code in adaptive_softmax_cutoff"),
}


@pytest.fixture
def eval_resolver():
    """Many programs that use Hydra register one."""
    OmegaConf.register_new_resolver("test_eval", eval)
    yield
    OmegaConf.clear_resolver("test_eval")


@pytest.fixture
def untrusted_run(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("*.pt"))


def write_untrusted_checkpoint(run, directory, name):
    """Returns the marker file that its code would create, and the expected error."""
    (modify_state, message), marker = MODIFICATIONS[name], directory / "marker"
    state = torch.load(run / LAST)
    modify_state(state, f"open({str(marker)!r}, 'w')")
    torch.save(state, directory / LAST)
    return marker, message


@pytest.mark.parametrize("name", MODIFICATIONS)
def test_an_untrusted_config_runs_no_code(data, run, untrusted_run, eval_resolver, name):
    marker, message = write_untrusted_checkpoint(run, untrusted_run, name)
    for load in (
        lambda: Translator.load(untrusted_run).translate(["猫"], to="en"),
        lambda: TransformerModel.from_pretrained(str(untrusted_run), LAST),
        lambda: aggmtl("average", *[untrusted_run / LAST] * 2, "--out", untrusted_run / "mean.pt"),
        lambda: train(data, untrusted_run),
    ):
        with pytest.raises(UserError, match=message):
            load()
    assert not marker.exists()


@pytest.mark.parametrize("name", ["criterion", "disguise"])
def test_fairseqs_commands_validate_a_checkpoint(data, run, untrusted_run, name):
    marker, message = write_untrusted_checkpoint(run, untrusted_run, name)
    flags = ["--max-tokens", 500, "--path", untrusted_run / LAST]
    for run_command in (
        lambda: fairseq("validate", data, *PLUGIN, *flags),
        lambda: hub_utils.from_pretrained(str(untrusted_run), LAST, user_dir=PLUGIN[1]),
        lambda: fairseq("interactive", run, *PLUGIN, "-t", "en", *flags),
        lambda: generate(data, [untrusted_run / LAST], "-t", "en"),
    ):
        with pytest.raises(UserError, match=message):
            run_command()
    assert not marker.exists()


def test_fairseqs_loader_validates_our_checkpoints_and_no_others(data, run, tmp_path):
    fairseq("validate", data, *PLUGIN, "--max-tokens", 500, "--path", run / LAST)
    write_untrusted_checkpoint(run, tmp_path, "model")
    with pytest.raises(UserError, match="holds code"):
        checkpoint_utils.load_checkpoint_to_cpu(str(tmp_path / LAST))
    write_untrusted_checkpoint(run, tmp_path, "disguise")
    assert "task_state" not in checkpoint_utils.load_checkpoint_to_cpu(str(tmp_path / LAST))


def test_a_pickled_object_is_refused_whatever_the_environment(run, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    state = torch.load(run / LAST) | {"extra": CodeOnUnpickling(tmp_path / "marker")}
    torch.save(state, tmp_path / LAST)
    with pytest.raises(UserError, match="could run code"):
        Translator.load(tmp_path).translate(["猫"], to="en")
    with pytest.raises(UserError, match="could run code"):
        TransformerModel.from_pretrained(str(tmp_path), LAST)
    assert not (tmp_path / "marker").exists()


def test_every_field_that_fairseq_evaluates_is_validated():
    call = re.compile(r"(?<![\w.])(?:[\w.]*\.eval_|eval_?)(?:str_list|str_dict|bool)?\(\s*([\w.]+)")
    arguments = {
        argument
        for path in Path(fairseq_package.__file__).parent.rglob("*.py")
        if "examples" not in path.parts
        for argument in call.findall(path.read_text())
    }
    # Parameters of helper functions, and a line of a speech manifest.
    arguments -= {"x", "uf", "self", "feature_encoder_spec", "line.strip"}
    assert "args.adaptive_softmax_cutoff" in arguments
    assert not {argument for argument in arguments if not argument.endswith(EVALUATED_FIELDS)}


def test_arithmetic_is_a_value_and_training_refuses_anything_else(data, tmp_path):
    check_evaluated_fields({"encoder_layers": "[(8, 3)] * 2", "adam_betas": "(.9, 1 - 2**-6)"}, "")
    with pytest.raises(UserError, match="the command holds code in adam_betas"):
        train(data, tmp_path, "--optimizer", "adam", "--adam-betas", "tuple([0.9, 0.98])")


def test_untrusted_tokenizer_files_are_only_text(run, tmp_path):
    state = torch.load(run / "checkpoint_last.pt")
    files = state["task_state"]["aggmtl"]["codec"]
    files["truecase.txt"] += pickle.dumps(CodeOnUnpickling(tmp_path / "marker"), 0).decode()
    files["../escaped.py"] = "raise SystemExit"
    torch.save(state, tmp_path / "untrusted.pt")
    aggmtl("export", tmp_path / "untrusted.pt", "--out", tmp_path / "export")
    assert Translator.load(tmp_path / "export").translate(["The cat saw the box."], to="ja")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["export", "untrusted.pt"]


@pytest.mark.parametrize(
    "corrupt, message",
    [
        (lambda content: content[:9000], "is cut short"),
        (lambda content: content[:-9000], "is cut short"),
        (lambda content: b"", "is empty"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (lambda content: b"<html>404</html>", "is not a PyTorch checkpoint"),
        (lambda content: content.replace(b"data.pkl", b"data.txt"), "is damaged .*data.pkl"),
    ],
)
def test_a_load_error_names_its_cause(run, tmp_path, corrupt, message):
    (tmp_path / "model.pt").write_bytes(corrupt((run / "checkpoint_last.pt").read_bytes()))
    with pytest.raises(UserError, match=f"model.pt {message}"):
        Translator.load(tmp_path / "model.pt").translate(["猫"], to="en")


@pytest.mark.parametrize(
    "error, message",
    [
        (PermissionError(errno.EACCES, "Permission denied"), "cannot be read: Permission denied"),
        (OSError(errno.EIO, "Input/output error"), "cannot be read: Input/output error"),
        (MemoryError(), "out of memory"),
    ],
)
def test_a_system_error_during_a_load_is_reported(run, error, message):
    with mock.patch("torch.load", side_effect=error), pytest.raises(UserError, match=message):
        Translator.load(run).translate(["猫"], to="en")


def test_an_unreadable_run_is_not_reported_as_missing(run):
    with (  # a test that runs as root cannot be denied access with chmod
        mock.patch("os.access", lambda path, mode: path != run),
        pytest.raises(UserError, match="run cannot be read: Permission denied"),
    ):
        Translator.load(run / "checkpoint_last.pt")
