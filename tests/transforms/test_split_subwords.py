import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_aggmtl import UserError
from fairseq_aggmtl.storage.manifest import read_tokenizer
from fairseq_aggmtl.storage.streams import RaggedArray
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.tokenization.tokenizer import EOS, UNK, Tokenizer
from fairseq_aggmtl.transforms.base import Examples, TransformContext
from fairseq_aggmtl.transforms.randomness import ExampleRandom
from fairseq_aggmtl.transforms.split_subwords import SplitSubwords

STREAMS = ("ja", "en", "stem")
MERGES = [("a", "b"), ("c", "d</w>"), ("ab", "cd</w>")]


@pytest.fixture(scope="module")
def tokenizer(data):
    return read_tokenizer(data)


def create_tokenizer(symbols, merges=MERGES):
    ids = range(UNK + 1, UNK + 1 + len(symbols))
    dictionary = [(symbol, 1) for symbol in symbols]
    return Tokenizer.create(
        ["en"], PreTokenizer(), dictionary, dict.fromkeys(STREAMS, ids), merges=merges
    )


def split_sentences(tokenizer, stream, sentences, rate):
    """The transformed sources and targets, for examples with ``sentences`` on both sides."""
    rows = RaggedArray(np.concatenate(sentences), np.array(list(map(len, sentences))))
    indices = np.arange(len(sentences))
    context = TransformContext(tokenizer, stream, stream, indices, None, None)
    function = SplitSubwords(rate).build_function(context)
    return [
        [row.tolist() for row in np.split(ids, np.cumsum(sizes)[:-1])]
        for ids, sizes in function(Examples(rows, rows), ExampleRandom((1,), indices))
    ]


@given(st.sampled_from(STREAMS), st.floats(0, 1), st.data())
def test_the_text_is_unchanged_and_ids_stay_in_the_target_vocabulary(
    tokenizer, stream, rate, draws
):
    vocabulary = tokenizer.target_vocabularies[stream]
    subword_ids = sorted(set(vocabulary[UNK:]).difference(tokenizer.byte_ids))
    sentence = st.lists(st.sampled_from(subword_ids), max_size=8).map(lambda ids: [*ids, EOS])
    sentences = draws.draw(st.lists(sentence, min_size=1, max_size=4))
    for side in split_sentences(tokenizer, stream, sentences, rate):
        for original, ids in zip(sentences, side, strict=True):
            assert ids[-1] == EOS and set(ids[:-1]) <= set(vocabulary[UNK:])
            assert tokenizer.decode(ids, stream) == tokenizer.decode(original, stream)


def test_each_further_split_has_the_probability_of_the_rate():
    tokenizer = create_tokenizer(["abcd", "ab@@", "cd", "a@@", "b@@", "c@@", "d"])
    sources, targets = split_sentences(tokenizer, "en", [[UNK + 1, EOS]] * 4000, 0.5)
    assert sources != targets
    for side in (sources, targets):
        shares = np.bincount([len(ids) - 2 for ids in side]) / len(side)
        assert shares == pytest.approx([0.5, 0.25, 0.125, 0.125], abs=0.03)


@pytest.mark.parametrize(
    "symbols, expected",
    [
        (["abcd", "cd", "a@@", "b@@"], ["a@@", "b@@", "cd"]),
        (["abcd", "cd", "a@@", "⡢@@"], ["a@@", "⡢@@", "cd"]),  # the byte of "b"
        (["abcd", "cd", "a@@"], ["abcd"]),
    ],
)
def test_a_split_skips_subwords_outside_the_vocabulary(symbols, expected):
    tokenizer = create_tokenizer(symbols)
    _, (ids,) = split_sentences(tokenizer, "en", [[UNK + 1, EOS]], 1)
    assert tokenizer.get_subwords(ids) == expected


def test_a_word_vocabulary_is_a_user_error():
    with pytest.raises(UserError, match="split-subwords needs BPE merges"):
        split_sentences(create_tokenizer(["abcd"], None), "en", [[EOS]], 0.1)
