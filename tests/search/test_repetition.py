"""Loops are searched again, and correct repetition is left alone."""

import pytest

from fairseq_aggmtl import Translator
from fairseq_aggmtl.languages.tokens import encode_as_bytes
from fairseq_aggmtl.search.repetition import collapse_runs, is_looping, search_without_loops
from fairseq_aggmtl.search.settings import DecodingConfig, Hypothesis
from fairseq_aggmtl.tokenization.placeholders import list_placeholder_ids
from tests import toy
from tests.commands import aggmtl

RARE_KANJI = " ".join(f"{byte}@@" for byte in encode_as_bytes("鬱"))


def encode_texts(*texts):
    symbols = sorted({token for text in texts for token in text.split()})
    return symbols, *([symbols.index(token) for token in text.split()] for text in texts)


@pytest.mark.parametrize(
    ("output", "source", "expected"),
    [
        ("it is the the the end", "終わり だ", True),
        ("the back of the back of the hall", "本堂 の 裏", True),
        ("歴史 の 歴史 の 歴史 の 本", "a good book on history", True),
        ("in the city , in the city of x and in the city", "都 で", True),
        ("a ・ ・ ・", "a name", True),
        ("まあ ・ ・ ・", "well …", False),
        ("１ １ １ 番", "number 111", False),
        ("ha " * 12, "ハハハ", True),
        ("ha ha ha", "ハハハ", False),
        ("ha ha ha !", "あはは", False),
        ("no , no , no , no", "いや 、 いや 、 いや 、 いや", False),
        ("I am sorry I am sorry", "ごめん ごめん", False),
        ("very very good", "とても 良い", False),
        ("１ ０ ０ ０ ０ ０ 円", "a hundred thousand yen", False),
        (f"{RARE_KANJI} {RARE_KANJI} と {RARE_KANJI}", "gloom", False),
        ("the son of a , the son of b , the son of c", "甲 の 子 、 乙 の 子 、 丙 の 子", False),
    ],
)
def test_a_loop_is_repetition_beyond_the_sources(output, source, expected):
    symbols, output_ids, source_ids = encode_texts(output, source)
    assert is_looping(output_ids, source_ids, symbols) is expected


@pytest.mark.parametrize(
    ("output", "source", "expected"),
    [
        ("it is the the the end", "終わり だ", "it is the end"),
        ("the back of the back of the hall , a a a", "本堂 の 裏", "the back of the hall , a"),
        ("１ ０ ０ ０ 円 円 円", "a thousand yen", "１ ０ ０ ０ 円"),
        ("very very good", "とても 良い", None),
        ("７ ７ ７ ７ 番", "the number", None),
        ("ha " * 12, "ハハハ", None),
    ],
)
def test_only_the_words_that_the_source_does_not_repeat_are_collapsed(output, source, expected):
    symbols, output_ids, source_ids = encode_texts(output, source)
    collapsed = collapse_runs(output_ids, source_ids, symbols)
    assert [symbols[index] for index in collapsed] == (expected or output).split()


@pytest.mark.parametrize(
    ("first_beam", "options", "whole_beam", "expected", "expected_passes"),
    [
        ("ab aaaaa c", {}, False, "ab", [(5, None)]),
        ("ab aaaaa c", {"nbest": 2}, False, "ab b", [(5, None), (3, 2)]),
        ("ab aaaaa c", {}, True, "ab c", [(5, None)]),
        ("aaaaa aa", {}, True, "ab b", [(5, None), (3, 2)]),
        ("aaaaa", {"nbest": 4}, False, "ab b", [(5, None), (4, 2)]),
        ("aaaaac", {"fast": True}, False, "ac", [(5, None)]),
        ("aaaac aaac", {"fast": True, "nbest": 2}, False, "ac ab", [(5, None), (3, 2)]),
        ("a" * 22, {"fast": True}, False, "ab", [(5, None), (3, 2)]),  # at the length limit
    ],
)
def test_a_narrow_search_replaces_only_the_loops_of_the_nbest_list(
    first_beam, options, whole_beam, expected, expected_passes
):
    symbols, passes = "abcx", []

    def search(sources, config):
        passes.append((config.beam, config.no_repeat_ngram_size))
        texts = ("ab b" if config.no_repeat_ngram_size else first_beam).split()[: config.nbest]
        return [[Hypothesis([*map(symbols.index, t)], -n, []) for n, t in enumerate(texts)]]

    config = DecodingConfig(**options)
    (result,) = search_without_loops(search, [[3]], config, symbols, whole_beam=whole_beam)
    assert ["".join(symbols[index] for index in each.ids) for each in result] == expected.split()
    assert passes == expected_passes


def test_a_checkpoint_ends_only_the_searches_that_loop(weak_run):
    decoder = Translator.load(weak_run).get_decoder("ja", "en")
    tokenizer = decoder.tokenizer
    sources = [tokenizer.encode(line, "ja") for line in toy.get_lines("test", "ja")[:8]]
    aborted_count = 0
    for min_len in (1, 25):
        whole, checked = (
            decoder._search_once(sources, DecodingConfig(min_len=min_len, text_processing=on), None)
            for on in (False, True)
        )
        for source, (expected,), (actual,) in zip(sources, whole, checked, strict=True):
            if is_looping(actual.ids, source, tokenizer.symbols):
                aborted_count += len(actual.ids) < min_len
            elif min_len == 1:
                assert actual.ids == expected.ids
    assert aborted_count


@pytest.mark.parametrize("kind", ["checkpoint", "ensemble", "export"])
def test_each_back_end_prevents_loops_unless_text_processing_is_off(weak_run, tmp_path, kind):
    models = [weak_run] * (2 if kind == "ensemble" else 1)
    if kind == "export":
        aggmtl("export", weak_run, "--out", tmp_path / "export")
        models = [tmp_path / "export"]
    decoder = Translator.load(models).get_decoder("ja", "en")
    tokenizer = decoder.tokenizer
    sources = [tokenizer.encode(line, "ja") for line in toy.get_lines("test", "ja")[:8]]

    def count_loops(**settings):
        results = decoder.search(sources, DecodingConfig(min_len=25, **settings))
        return sum(
            is_looping(best.ids, source, tokenizer.symbols)
            for source, (best,) in zip(sources, results, strict=True)
        )

    assert count_loops(text_processing=False) > count_loops() == 0

    # A beam this wide holds every token that is allowed.
    settings = {"beam": 1000, "nbest": 1000, "max_len_a": 0, "max_len_b": 1}
    if kind == "checkpoint":
        for text_processing in (True, False):
            config = DecodingConfig(text_processing=text_processing, **settings)
            ids = {each.ids[0] for each in decoder.search(sources[:1], config)[0]}
            assert ids.isdisjoint(list_placeholder_ids(tokenizer)) != text_processing
