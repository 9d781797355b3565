import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.preprocessing.keys import compute_fuzzy_key
from tests import toy
from tests.commands import aggmtl
from tests.preprocessing.test_inputs import get_pairs, write_corpus
from tests.preprocessing.test_prepare import decode_stream


def vary_pairs(pairs):
    return [(f"「{ja[:-1]}！」", en.upper().replace(".", " ?")) for ja, en in pairs]


@pytest.mark.parametrize(
    "first, second, is_equal",
    [
        ("Don't go, Tom.", "dont go tom!", True),
        ("ＰＣを３台、買った。", "pc を 3台買った", True),
        ("ｶﾞｽだ", "カ\u3099スだ…", True),
        ("ビールだ。", "ビルだ。", False),
        ("Room 12.", "Room 13.", False),
        ("किताब", "कताब", False),
        ("!?", "...", False),
    ],
)
def test_fuzzy_keys_ignore_punctuation_spacing_width_and_case(first, second, is_equal):
    assert (compute_fuzzy_key(first) == compute_fuzzy_key(second)) == is_equal


def test_held_out_pairs_leave_no_near_duplicate_in_train(tmp_path):
    pairs = get_pairs("mono")
    train, data = write_corpus(tmp_path / "train", pairs + vary_pairs(pairs)), tmp_path / "data"
    summary = aggmtl("prepare", "--train", train, "--hold-out", 10, "--out", data)
    assert "20 held out, 20 dropped, 160 kept" in summary
    train, dev = ({*map(compute_fuzzy_key, decode_stream(data, n, "ja"))} for n in ("train", "dev"))
    assert len(dev) == 10 and train.isdisjoint(dev)


@pytest.mark.parametrize("flags", [["--train"], ["--synthetic-lang=en", "--train"], ["--mono"]])
def test_added_text_loses_near_duplicates_of_dev(own_data, tmp_path, flags):
    write_corpus(tmp_path / "new", vary_pairs(get_pairs("dev")[:3]) + get_pairs("mono"))
    path = tmp_path / ("new.ja" if "--mono" in flags else "new")
    summary = aggmtl("prepare", "--add", "new", *flags, path, "--out", own_data)
    assert "3 dropped, 100 kept" in summary and "3 in dev or test" in summary


def test_an_added_test_set_is_compared_with_the_stored_training_text(own_data, tmp_path):
    (first, _), (_, second) = vary_pairs(get_pairs("train")[:2])
    mono = toy.SPLITS["mono"]
    pairs = [(first, mono[0]["en"]), (mono[1]["ja"], second), *get_pairs("mono")[2:5]]
    with pytest.raises(UserError, match="2 of the 5 pairs"):
        aggmtl(
            "prepare", "--add=x", "--test", write_corpus(tmp_path / "x", pairs), "--out", own_data
        )
