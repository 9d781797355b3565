"""fairseq's ``from_pretrained``, on the stored runs of format 1 and with no data directory."""

import shutil

import pytest
from fairseq import hub_utils
from fairseq.models.transformer import TransformerModel

from fairseq_aggmtl import UserError
from tests import toy
from tests.commands import ROOT

STORED = ROOT / "tests/folders/format-1"
JAPANESE, ENGLISH = toy.get_lines("test", "ja"), toy.get_lines("test", "en")


def read_expected(target):
    return (STORED / f"run.{target}").read_text().splitlines()


@pytest.fixture(scope="module")
def model():
    return TransformerModel.from_pretrained(str(STORED / "run"))


def test_the_direction_is_recognized_for_each_sentence(model):
    expected = [*read_expected("en"), " ", *read_expected("ja")]
    assert model.translate([*JAPANESE, " ", *ENGLISH]) == expected
    assert model.translate(JAPANESE[0]) == expected[0] and model.translate([]) == []
    assert model.translate(JAPANESE, target_lang="stem") == read_expected("stem")


def test_a_single_checkpoint_or_an_ensemble_takes_fairseqs_arguments(tmp_path):
    shutil.copy(STORED / "run/checkpoint_last.pt", tmp_path / "a.pt")
    languages = {"source_lang": "ja", "target_lang": "en"}
    for arguments in ([tmp_path / "a.pt"], [str(tmp_path), "a.pt"], [str(tmp_path), "a.pt:a.pt"]):
        model = TransformerModel.from_pretrained(*arguments, **languages, user_dir="fairseq_aggmtl")
        assert model.eval().translate(JAPANESE[:3], beam=5) == read_expected("en")[:3]
    assert len(model.models) == 2


def test_encode_generate_and_decode_give_the_whole_beam(model):
    hypotheses = model.generate(model.encode(ENGLISH[0]), beam=3)
    texts = [model.decode(each["tokens"]) for each in hypotheses]
    assert len(set(texts)) == 3 and texts[0] == read_expected("ja")[0]


def test_generation_options_apply_from_a_call_or_from_loading(model):
    expected = read_expected("en")[0]
    assert model.sample(JAPANESE[0], sampling=True, sampling_topk=1) == expected
    truncated = model.translate(JAPANESE[0], beam=1, max_len_b=3)
    assert expected.startswith(truncated) and 0 < len(truncated.split()) <= 3
    limited = TransformerModel.from_pretrained(str(STORED / "run"), max_len_b=3)
    assert limited.translate(JAPANESE[0], beam=1) == truncated


@pytest.mark.parametrize(
    "sentence, options, message",
    [
        ("猫", {"length_penalty": 2}, "'length_penalty' is not a generation option"),
        ("猫", {"target_lang": "zh"}, "for ja and en, not zh"),
        ("123", {"text_processing": False}, "give the language with source_lang="),
        ("the " * 1100, {"text_processing": False}, "line 1 of the input has 1,10. tokens"),
    ],
    ids=["option", "language", "undetected", "length"],
)
def test_an_invalid_call_is_refused(model, sentence, options, message):
    with pytest.raises(UserError, match=message):
        model.translate(sentence, **options)


def test_a_missing_checkpoint_is_named():
    with pytest.raises(UserError, match="checkpoint9.pt does not exist"):
        TransformerModel.from_pretrained(str(STORED / "run"), "checkpoint9.pt")


def test_fairseqs_own_interface_refuses_to_encode_raw_text():
    loaded = hub_utils.from_pretrained(str(STORED / "run"), "checkpoint_last.pt")
    model = hub_utils.GeneratorHubInterface(loaded["args"], loaded["task"], loaded["models"])
    with pytest.raises(UserError, match="call from_pretrained on a model class"):
        model.translate(JAPANESE[0])
