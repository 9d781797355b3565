"""Placeholders in training examples. The corpus is model-written."""

import itertools
import re
from collections import Counter

import numpy as np
import pytest

from fairseq_aggmtl import Translator, UserError
from fairseq_aggmtl.alignment.lexicon import learn_lexicon
from fairseq_aggmtl.storage.data import read_data_directory
from fairseq_aggmtl.storage.manifest import read_tokenizer
from fairseq_aggmtl.tokenization.placeholders import PlaceholderIds
from fairseq_aggmtl.transforms.base import Examples, TransformContext
from fairseq_aggmtl.transforms.placeholders import InsertPlaceholders
from fairseq_aggmtl.transforms.randomness import ExampleRandom
from tests import toy
from tests.commands import aggmtl, prepare, setup_task, train

PRICES = [("48700", "48,700"), ("150", "150"), ("2.5", "2.5"), ("19", "19"), ("3000", "3,000")]
TRANSLATIONS = {(ja, en.split()[-1]) for ja, en, *_ in toy.SUBJECTS + toy.OBJECTS}


@pytest.fixture(scope="module")
def priced_data(tmp_path_factory):
    directory = toy.write_corpus(tmp_path_factory.mktemp("priced"))
    rows = list(itertools.product(toy.SUBJECTS, toy.OBJECTS, PRICES))
    japanese = [f"{who[0]}の{what[0]}は{price[0]}円です。" for who, what, price in rows]
    english = [f"The {what[1]}s of {who[1]} cost {price[1]} yen." for who, what, price in rows]
    for lang, lines in (("ja", japanese), ("en", english)):
        toy.write_lines(directory / f"train.{lang}", toy.get_lines("train", lang) + lines)
    prepare(directory, directory / "data")
    return directory / "data"


@pytest.fixture(scope="module")
def transform_lines(priced_data):
    """Gives the stored and the transformed (Japanese, English) tokens of some training lines."""
    data = read_data_directory(priced_data)
    tokenizer, streams = (
        data.tokenizer,
        list(map(data.get_corpus("train").get_stream, ("ja", "en"))),
    )
    placeholders = PlaceholderIds.from_tokenizer(tokenizer)
    names = {index: form.name for form, index in placeholders.inflections.items()}
    for kind, ids in placeholders.slots.items():
        names |= {index: f"{kind.name}{number}" for number, index in enumerate(ids)}

    def read_examples(indices):
        return Examples(*(stream.read_rows(indices) for stream in streams))

    def format_examples(examples):
        sides = (
            [
                " ".join(names.get(index, tokenizer.symbols[index]) for index in row[:-1])
                for row in np.split(ids, np.cumsum(sizes)[:-1])
            ]
            for ids, sizes in examples
        )
        return [
            tuple(side.replace("@@ ", "") for side in pair) for pair in zip(*sides, strict=True)
        ]

    lexicon = learn_lexicon([streams], len(tokenizer.symbols))
    lines = np.arange(len(streams[0]))
    context = TransformContext(tokenizer, "ja", "en", lines, read_examples, lambda: lexicon)
    function = InsertPlaceholders(0.8).build_function(context)

    def transform(indices=lines):
        stored = read_examples(indices)
        transformed = function(stored, ExampleRandom((1,), indices))
        return list(zip(format_examples(stored), format_examples(transformed), strict=True))

    return transform


def list_placeholders(text):
    return sorted(re.findall(r"[A-Z]+\d", text))


def test_both_sides_get_the_same_placeholders_of_every_kind(transform_lines):
    kinds = Counter()
    for _, (source, target) in transform_lines():
        assert list_placeholders(source) == list_placeholders(target)
        for text, number in itertools.product((source, target), range(3)):
            assert text.find(f"OPEN{number}") <= text.find(f"CLOSE{number}")
        kinds.update(name[:-1] for name in list_placeholders(source))
    assert min(kinds[kind] for kind in ("NUMBER", "NAME", "TERM", "OPEN", "MARK")) > 20


def test_a_placeholder_replaces_a_word_and_its_translation(transform_lines):
    replaced = Counter()
    for stored, transformed in transform_lines():
        names = list_placeholders(transformed[0])
        if len(names) == 1 and names[0].startswith(("TERM", "NUMBER")):
            pair = tuple(
                re.fullmatch(re.sub(r"[A-Z]+\d( [A-Z]{4,})?", "(.+)", after), before)[1]
                for before, after in zip(stored, transformed, strict=True)
            )
            replaced[pair] += 1
            if pair[1] in ("books", "cars", "desks"):
                assert f"{names[0]} PLURAL" in transformed[1]
    assert {(ja.replace(" ", ""), en) for ja, en in replaced} >= set(PRICES)
    nouns = dict(TRANSLATIONS)
    noun_pairs = [(ja, en) for ja, en in replaced if ja in nouns]
    assert len(noun_pairs) > 8
    assert all(en.startswith(nouns[ja]) for ja, en in noun_pairs)


def test_an_example_does_not_depend_on_its_neighbors(transform_lines):
    everything = transform_lines()
    indices = np.arange(len(everything))[::-7]
    assert transform_lines(indices) == [everything[index] for index in indices]
    assert [transform_lines(indices[n : n + 1])[0] for n in range(20)] == transform_lines(
        indices[:20]
    )


def test_a_model_learns_to_carry_spans_and_terms(priced_data, tmp_path):
    flags = ["--aux-tasks", "none", "--lr", 0.01, "--dropout", 0, "--max-tokens", 1000]
    train(priced_data, tmp_path, *flags, "--max-update", 300, "--disable-validation")
    translator = Translator.load(tmp_path)
    pairs = list(zip(toy.get_lines("dev", "ja"), toy.get_lines("dev", "en"), strict=True))
    subjects, objects = "^.*?(?=は)", "(本|車|箱|机|魚)(?=を)"
    cases = {
        "name": [
            (re.sub(subjects, "{user}", ja), re.sub(r"^(The \w+|Tom)", "{user}", en))
            for ja, en in pairs
        ],
        "term": [
            (re.sub(objects, "請求書", ja), re.sub(r"\w+\.", "invoice.", en)) for ja, en in pairs
        ],
        "number": [
            (f"{who[0]}の車は３万５千円です。", f"The cars of {who[1]} cost 35,000 yen.")
            for who in toy.SUBJECTS
        ],
    }
    for kind, rows in cases.items():
        lines, expected = zip(*rows, strict=True)
        results = translator.nbest(lines, to="en", nbest=1, glossary={"請求書": "invoice"})
        is_right = [
            (each.text, each.fallback_count) == (text, 0)
            for (each,), text in zip(results, expected, strict=True)
        ]
        assert np.mean(is_right) > 0.6, (kind, results)


@pytest.mark.parametrize(
    "flags, expected",
    [([], True), (["--no-text-processing"], False), (["--transforms", "placeholders=0"], False)],
)
def test_a_run_records_whether_it_has_placeholders(data, flags, expected):
    assert setup_task(data, *flags)[0].metadata.record.has_placeholders is expected


def test_a_vocabulary_of_words_has_no_placeholders(corpus, tmp_path):
    flags = ["--lang", "en", "--train", corpus / "train", "--word-vocab", 100]
    aggmtl("prepare", *flags, "--out", tmp_path / "data")
    assert not setup_task(tmp_path / "data")[0].metadata.record.has_placeholders
    context = TransformContext(read_tokenizer(tmp_path / "data"), "ja", "en", None, None, None)
    with pytest.raises(UserError, match="needs a subword vocabulary"):
        InsertPlaceholders().build_function(context)
