"""Lexical tables, the shortlists made from them, and their storage with a model."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fairseq_aggmtl import Translator, UserError
from fairseq_aggmtl.alignment import lexical_table
from fairseq_aggmtl.alignment.lexical_table import LexicalTable, merge_tables
from fairseq_aggmtl.inference import checkpoints
from fairseq_aggmtl.inference.checkpoints import load_metadata
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.search import candidates, shortlist
from fairseq_aggmtl.search.settings import DecodingConfig
from fairseq_aggmtl.search.shortlist import Shortlist, load_lexical_table
from fairseq_aggmtl.tasks.datasets import build_ragged_array
from fairseq_aggmtl.tokenization.placeholders import list_placeholder_ids
from tests import toy
from tests.commands import aggmtl, train

TO_ENGLISH = Direction("ja", "en")
LINES = toy.get_lines("test", "ja")[:24]


@pytest.fixture(scope="module", autouse=True)
def shrink_frequent_types():
    """The toy vocabulary would otherwise consist of frequent types."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (lexical_table, shortlist):
            patch.setattr(module, "MIN_FREQUENT_TYPES", 8)
        patch.setattr(shortlist, "_TYPES_PER_SOURCE_TOKEN", 4)
        patch.setattr(shortlist, "_COVERAGE", 0)
        patch.setattr(shortlist, "_FAST_COVERAGE", 0)
        yield


@pytest.fixture(scope="module")
def checkpoint(data, run, tmp_path_factory):
    """The trained model, with a table that has entries for the toy words."""
    directory = tmp_path_factory.mktemp("shortlist")
    flags = ["--finetune-from-model", run / "checkpoint_last.pt", "--max-update", 1, "--lr", 1e-9]
    train(data, directory, *flags, "--disable-validation")
    return directory / "checkpoint_last.pt"


def search_lines(model, lines=LINES, **settings):
    decoder = Translator.load(model).get_decoder(*TO_ENGLISH)
    sources = [decoder.tokenizer.encode(line, "ja") for line in lines]
    return [best for best, *_ in decoder.search(sources, DecodingConfig(**settings))]


def list_ids(hypotheses):
    return [each.ids for each in hypotheses]


def test_merged_tables_keep_each_entrys_highest_score_through_storage():
    first = LexicalTable(np.array([2, 2, 9]), np.array([5, 70_000, 6]), np.array([0.5, 1e-6, 0.25]))
    second = LexicalTable(np.array([4, 9, 9]), np.array([8, 5, 6]), np.array([0.1, 0.3, 2.0]))
    merged = LexicalTable.from_bytes(merge_tables([first, second]).to_bytes())
    assert merged.sources.tolist() == [2, 2, 4, 9, 9]
    assert merged.targets.tolist() == [5, 70_000, 8, 5, 6]
    assert merged.scores == pytest.approx([0.5, 1e-6, 0.1, 0.3, 2.0], rel=0.05)


def test_a_shortlist_has_the_translations_the_source_and_the_placeholders(checkpoint):
    metadata = load_metadata(checkpoint)
    tokenizer = metadata.tokenizer
    selector = Shortlist(load_lexical_table([metadata], TO_ENGLISH), tokenizer, "en", fast=False)
    rare_id = tokenizer.byte_ids[-1]
    (own_ids,) = selector.select_sentence_ids(
        build_ragged_array([[*tokenizer.encode("猫", "ja"), rare_id]])
    )
    ids = {*selector.shared_ids, *own_ids}
    assert ids >= {*tokenizer.encode("the cat", "en"), rare_id, *list_placeholder_ids(tokenizer)}
    assert len(ids) < len(tokenizer.target_vocabularies["en"]) / 4


def test_a_shortlist_changes_scores_but_not_translations(checkpoint):
    expected = search_lines(checkpoint, approximate=False)
    for settings in ({}, {"fast": True}):
        actual = search_lines(checkpoint, **settings)
        assert list_ids(actual) == list_ids(expected)
        assert sum(each.score for each in actual) > sum(each.score for each in expected)


def test_a_translation_depends_on_neither_its_batch_nor_the_threads(checkpoint, monkeypatch):
    lines = [*LINES[:6], "猫", "".join(LINES[:3])]
    expected = search_lines(checkpoint, lines)
    monkeypatch.setitem(checkpoints._BATCH_TOKENS, "cpu", 5)
    torch.set_num_threads(2)
    try:
        actual = search_lines(checkpoint, lines)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    assert list_ids(actual) == list_ids(expected)
    assert [each.score for each in actual] == pytest.approx(
        [each.score for each in expected], abs=1e-5
    )


def test_bfloat16_agrees_with_float32(checkpoint, monkeypatch):
    expected = search_lines(checkpoint, LINES[:4])
    monkeypatch.setattr(candidates, "select_dtype", lambda *_: torch.bfloat16)
    assert list_ids(search_lines(checkpoint, LINES[:4])) == list_ids(expected)


def test_an_ensemble_needs_an_intact_table_in_every_member(checkpoint):
    metadata = load_metadata(checkpoint)
    assert load_lexical_table([metadata, replace(metadata, lexical_tables={})], TO_ENGLISH) is None
    damaged = replace(metadata, lexical_tables={"ja-en": metadata.lexical_tables["ja-en"][:99]})
    with pytest.raises(UserError, match="checkpoint_last.pt is damaged"):
        load_lexical_table([damaged], TO_ENGLISH)


def test_an_int8_export_uses_its_vocabulary_map_only_when_fast(checkpoint, tmp_path):
    aggmtl("export", checkpoint, "--out", tmp_path / "export", "--quantization", "int8")
    whole, mapped = (
        search_lines(tmp_path / "export", fast=True, approximate=each, text_processing=False)
        for each in (False, True)
    )
    assert list_ids(mapped) == list_ids(whole)
    assert sum(each.score for each in mapped) > sum(each.score for each in whole)
    for each in search_lines(tmp_path / "export", fast=True, min_len=12, no_repeat_ngram_size=1):
        assert len(set(each.ids)) == len(each.ids)  # a ban applies to mapped ids too
    # Quantizing the first direction must leave the weights intact for the second.
    english = toy.get_lines("test", "en")[:4]
    actual, expected = (
        Translator.load(model).translate(english, to="ja", fast=True)
        for model in (tmp_path / "export", checkpoint)
    )
    assert actual == expected
