import shutil

import pytest
import torch

from fairseq_aggmtl import UserError
from fairseq_aggmtl.augmentation import augment
from fairseq_aggmtl.inference import parts
from fairseq_aggmtl.preprocessing.output_filters import find_output_drop_reason
from fairseq_aggmtl.storage.data import read_data_directory
from tests import toy
from tests.commands import aggmtl, read_files


def run_augment(model, data, mono, *flags):
    return aggmtl("augment", model, "--mono", mono, "--lang", "ja", "--data", data, *flags)


def test_the_corpus_is_readable_recorded_and_clean(run, own_data, tmp_path):
    good = toy.get_lines("mono", "ja")[:20]
    mono = toy.write_lines(
        tmp_path / "mono", [*good, "", good[0], toy.get_lines("dev", "ja")[0], "猫と" * 300]
    )
    summary = run_augment(run, own_data, mono, "--beam", 3)
    assert "1 duplicate, 1 empty, 1 in dev or test, 1 too long" in summary
    corpus = read_data_directory(own_data).get_corpus("synthetic-ja")
    assert (corpus.read_raw_lines("ja"), corpus.read_raw_lines("en")) == (
        good,
        toy.get_lines("mono", "en")[:20],
    )
    made_by = corpus.record.made_by
    assert made_by["search"]["beam"] == 3 and made_by["models"] == [
        str(run / "checkpoint_best_ja-en.pt")
    ]

    before = read_files(own_data)
    run_augment(run, own_data, mono, "--beam", 3)
    with pytest.raises(UserError, match="another corpus named synthetic-ja"):
        run_augment(run, own_data, mono, "--beam", 2)
    assert read_files(own_data) == before


def test_text_processing_keeps_sentences_and_spans_and_is_recorded(run, own_data, tmp_path):
    japanese, english = toy.get_lines("mono", "ja"), toy.get_lines("mono", "en")
    lines = ["".join(japanese[:2]), "猫はXR-200を買った。", "2026"]
    mono = toy.write_lines(tmp_path / "mono", lines)
    assert "1 copied" in run_augment(run, own_data, mono)
    run_augment(run, own_data, mono, "--name", "plain", "--no-text-processing")
    corpora = read_data_directory(own_data).corpora
    first, second = corpora["synthetic-ja"].read_raw_lines("en")
    assert first == " ".join(english[:2]) and second.count("XR-200") == 1 and second.isprintable()
    assert first not in corpora["plain"].read_raw_lines("en")
    recorded = [
        corpora[name].record.made_by["text_processing"] for name in ("synthetic-ja", "plain")
    ]
    assert recorded == [True, False]


def test_a_fast_job_that_began_with_a_wider_default_beam_is_repeated(run, own_data, tmp_path):
    mono = toy.write_lines(tmp_path / "mono", toy.get_lines("mono", "ja")[:2])
    run_augment(run, own_data, mono, "--fast", "--beam", 5)
    run_augment(run, own_data, mono, "--fast")
    run_augment(run, own_data, mono, "--fast", "--name", "new")
    corpora = read_data_directory(own_data).corpora
    beams = [corpora[name].record.made_by["search"]["beam"] for name in ("synthetic-ja", "new")]
    assert beams == [5, 3]


def test_an_output_that_is_in_test_is_dropped(run, own_data, tmp_path):
    mono = toy.write_lines(
        tmp_path / "mono",
        [toy.get_lines("mono", "ja")[0], toy.get_lines("test", "ja")[0][:-1] + "。。"],
    )
    assert "1 in dev or test" in run_augment(run, own_data, mono)


@pytest.mark.parametrize(
    "output, ids, drop_reason",
    [
        ("A fine one.", [9, 8, 7, 8, 7], None),
        (" ", [], "empty"),
        ("THE source", [4, 5, 6], "copied"),
        ("x", [9, 7, 7, 7, 7, 7], "looping"),
        ("x", [9, 4, 5, 4, 5, 4, 5], "looping"),
        ("x", list(range(4, 30)), "looping"),
        ("x", list(range(4, 20)), "bad length ratio"),
        ("x", [4, 3, 5], "with an unknown word"),
    ],
)
def test_each_kind_of_bad_output_has_its_drop_reason(output, ids, drop_reason):
    assert find_output_drop_reason("the source", output, [4, 5, 6], ids, 26) == drop_reason


@pytest.mark.parametrize("search", [[], ["--top-p", 0.9]], ids=["beam", "sampling"])
def test_shards_workers_and_an_interruption_change_nothing(
    corpus, data, weak_run, tmp_path, monkeypatch, search
):
    monkeypatch.setattr(augment, "CHUNK_LINES", 12)
    monkeypatch.setattr(parts, "PROCESS_PART_LINES", 5)
    reference, sharded, interrupted = (shutil.copytree(data, tmp_path / name) for name in "abc")
    mono = corpus / "mono.ja"
    torch.set_num_threads(2)  # so that only the reference has worker processes
    try:
        run_augment(weak_run, reference, mono, *search)
    finally:
        torch.set_num_threads(1)

    for shard in (2, 0, 1):
        assert "synthetic-ja" not in read_data_directory(sharded).corpora
        run_augment(weak_run, sharded, mono, *search, "--num-shards", 3, "--shard-id", shard)

    # tests/faults kills a process. Here the state is what a kill leaves: chunks, and a partial one.
    run_augment(weak_run, interrupted, mono, *search, "--num-shards", 5, "--shard-id", 1)
    (chunk_directory,) = interrupted.glob("corpora/.*.work")
    (chunk_directory / ".000000.json.partial").write_text("[[")
    with pytest.raises(UserError, match="begun with another"):
        run_augment(weak_run, interrupted, mono, "--beam", 2)
    run_augment(weak_run, interrupted, mono, *search)
    assert read_files(reference) == read_files(sharded) == read_files(interrupted)
