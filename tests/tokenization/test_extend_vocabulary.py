from collections import Counter, defaultdict

import pytest
from hypothesis import given

from fairseq_aggmtl.languages.tokens import normalize_line
from fairseq_aggmtl.storage import manifest
from fairseq_aggmtl.tokenization.extend_vocabulary import extend_tokenizer, spell_new_symbols
from fairseq_aggmtl.tokenization.tokenizer import UNK
from fairseq_aggmtl.tokenization.validate_files import validate_consistency
from tests import toy
from tests.languages.test_tokens import TEXT
from tests.tokenization.test_tokenizer import learn_toy_tokenizer

DOMAIN = {
    "ja": ["技師は冷却装置を見た。"] * 4 + ["鬱だ。"],
    "en": ["The engineer saw the radiator.", "Radiator leaks worry tom cats."] * 3 + ["A zebra."],
}


def extend_with_text(tokenizer, text, **options):
    counts = defaultdict(Counter)
    for lang, lines in text.items():
        for line in lines:
            for stream, words in tokenizer.pre_tokenizer.analyze(line, lang).items():
                counts[stream].update(words)
    return extend_tokenizer(tokenizer, counts, **options)


def split_line(tokenizer, line, lang):
    return tokenizer.get_subwords(tokenizer.encode(line, lang))


@pytest.fixture(scope="module")
def earlier():
    return learn_toy_tokenizer()


@pytest.fixture(scope="module")
def extended(earlier):
    return extend_with_text(earlier, DOMAIN)


def test_every_earlier_id_keeps_its_meaning(earlier, extended):
    assert extended.extends(earlier)
    assert not earlier.extends(extended) and not extended.extends(extended)
    assert not extended.extends(learn_toy_tokenizer(merges=10))
    validate_consistency(extended)
    for lang in ("ja", "en"):
        for line in toy.get_lines("dev", lang):
            assert extended.decode(earlier.encode(line, lang), lang) == line


def test_frequent_words_and_all_characters_become_symbols(earlier, extended):
    assert split_line(extended, "技師は冷却装置を見た。", "ja")[:4] == [
        "技師",
        "は",
        "冷却",
        "装置",
    ]
    assert split_line(extended, "鬱", "ja") == ["鬱"]
    assert len(split_line(earlier, "鬱", "ja")) == 3
    assert len(split_line(extended, "The zebra", "en")) > 2
    assert extended.symbols.index("技師") not in extended.target_vocabularies["en"]


def test_new_words_are_truecased_but_a_known_name_keeps_its_case(extended):
    assert split_line(extended, "Radiator.", "en") == ["radiator", "."]
    assert split_line(extended, "Tom.", "en") == ["Tom", "."]


@pytest.mark.parametrize("lang", ["ja", "en"])
@given(line=TEXT)
def test_any_text_round_trips(extended, lang, line):
    assert extended.decode(extended.encode(line, lang), lang) == normalize_line(line)


def test_a_repeated_extension_adds_nothing(extended):
    assert extend_with_text(extended, DOMAIN) is extended


def test_a_new_symbol_is_spelled_with_earlier_ids(earlier, extended):
    spellings = spell_new_symbols(extended, earlier)
    for word, lang in (("技師", "ja"), ("engineer", "en")):
        ids = spellings[extended.symbols.index(word) - len(earlier.symbols)]
        assert len(ids) > 1 and earlier.decode(ids, lang).lower() == word


def test_a_new_language_gets_a_target_vocabulary_and_a_truecaser(earlier):
    lines = {lang: toy.get_lines("train", lang) for lang in ("zh", "de")}
    tokenizer = extend_with_text(earlier, lines, new_languages=["zh-Hans", "de"])
    assert tokenizer.languages == ("en", "zh", "de") and tokenizer.extends(earlier)
    assert tokenizer.lowercase_words["en"] == earlier.lowercase_words["en"]
    assert split_line(tokenizer, "Das Buch", "de") == ["das", "Buch"]
    assert split_line(tokenizer, "老师", "zh") == ["老师"]
    assert tokenizer.detect_language("Der Hund sah das Buch.", ["en", "de"]) == "de"
    assert tokenizer.decode(tokenizer.encode("鬱 😀", "zh"), "zh") == "郁 😀"


def test_a_word_vocabulary_gains_repeated_words():
    earlier = learn_toy_tokenizer(word_vocab=200)
    tokenizer = extend_with_text(earlier, DOMAIN)
    assert split_line(tokenizer, "The engineer zebra", "en") == ["the", "engineer", "<unk>"]
    assert set(map(tuple, spell_new_symbols(tokenizer, earlier))) == {(UNK,)}


@pytest.mark.parametrize("completed_writes", range(0, 12, 3))
def test_an_interrupted_replacement_leaves_one_whole_tokenizer(
    earlier, extended, tmp_path, monkeypatch, completed_writes
):
    manifest.write_tokenizer(tmp_path, earlier)
    write_text, remaining = manifest.write_text, iter(range(completed_writes))

    def write_until_interrupted(path, text):
        if next(remaining, None) is None:
            raise KeyboardInterrupt
        write_text(path, text)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(manifest, "write_text", write_until_interrupted)
        manifest.replace_tokenizer(tmp_path, extended)
    assert manifest.read_tokenizer(tmp_path).files in (earlier.files, extended.files)
    manifest.replace_tokenizer(tmp_path, extended)
    assert (tmp_path / "dict.txt").read_text() == extended.files["dict.txt"]
    assert not list(tmp_path.glob(".*"))
