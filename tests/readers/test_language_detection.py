import json

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.readers.corpus_parts import find_corpus_parts
from fairseq_aggmtl.readers.language_detection import detect_corpus_languages, detect_text_language
from tests import toy
from tests.commands import aggmtl, read_files
from tests.readers.files import join_rows

ROWS = toy.SPLITS["dev"]
TEXTS = {lang: toy.get_lines("mono", lang) for lang in ("ja", "en", "zh", "de")}
FRENCH = ["Nous avons acheté une vieille maison près de la rivière.", "Je ne sais pas où il est."]
RUSSIAN = "Вчера мы купили старый дом недалеко от реки."


def format_table(langs, header=()):
    return join_rows([header, *([row[lang] for lang in langs] for row in ROWS)])


def format_memory(tags):
    units = (
        "".join(f'<tuv xml:lang="{tag}"><seg>{row[tag[:2]]}</seg></tuv>' for tag in tags)
        for row in ROWS
    )
    return f"<tmx><body><tu>{'</tu><tu>'.join(units)}</tu></body></tmx>"


@pytest.mark.parametrize(
    "name, content, expected",
    [
        ("a.tsv", format_table(["en", "ja"]), ["en"]),
        ("a.tsv", format_table(["ja", "zh"]), ["zh"]),
        ("a.tsv", format_table(["ja", "de"]), ["de"]),
        ("a.tsv", format_table(["ja", "de", "en", "zh"]), ["en"]),
        ("a.tsv", format_table(["ja", "de"], ["原文", "Deutsch"]), ["de"]),
        ("a.tsv", format_table(["ja", "de", "de"], ["ja", "nl", "de"]), ["de", "nl"]),
        ("a.tsv", f"家を買った。\t{RUSSIAN}\n", ["ru"]),
        ("a.csv", "猫,cat\n請求書,invoice\nドイツ語,German\n", ["en"]),
        ("a.tmx", format_memory(["ja-JP", "de-AT"]), ["de"]),
        ("a.json", json.dumps([{"id": 1, "text": {"ja": "猫", "fr": "chat"}}]), ["fr"]),
        ("a.jsonl", "\n".join(json.dumps({"a": r["ja"], "b": r["de"]}) for r in ROWS), ["de"]),
    ],
    ids=lambda value: str(value)[:8],
)
def test_a_table_has_the_languages_of_its_labels_or_else_of_its_text(
    tmp_path, name, content, expected
):
    assert detect_corpus_languages(toy.write_lines(tmp_path / name, [content])) == expected


def test_columns_select_the_languages(tmp_path):
    table = toy.write_lines(tmp_path / "a.tsv", [format_table(["en", "zh", "ja", "de"])])
    assert detect_corpus_languages(table, columns=["3", "4", "2"]) == ["de", "zh"]


@pytest.mark.parametrize(
    "names, parts, langs",
    [
        ("train.ja train.de.gz train.fr train.kana", {"train": "train"}, ["de", "fr"]),
        ("train.ja train.zh-TW valid.ja.xz", {"train": "train", "dev": "valid"}, ["zh"]),
        (
            "train.ja train.zh train.en test.tmx.gz",
            {"train": "train", "test": "test.tmx.gz"},
            ["en"],
        ),
    ],
)
def test_a_directory_has_parts(tmp_path, names, parts, langs):
    for name in names.split():
        (tmp_path / name).touch()
    assert find_corpus_parts(tmp_path) == {split: tmp_path / name for split, name in parts.items()}
    assert detect_corpus_languages(tmp_path) == langs


@pytest.mark.parametrize(
    "names, message", [("dev.ja dev.en", "neither train.ja nor"), ("train.csv train.tsv", "both")]
)
def test_a_directory_needs_one_train_part(tmp_path, names, message):
    for name in names.split():
        (tmp_path / name).touch()
    with pytest.raises(UserError, match=message):
        find_corpus_parts(tmp_path)


def test_a_directory_without_lang_gives_the_same_data(corpus, data, tmp_path):
    command = ["prepare", "--train", corpus, "--bpe-merges", 100, "--out"]
    assert "detected languages: ja, en" in aggmtl(*command, tmp_path / "data")
    assert read_files(tmp_path / "data") == read_files(data)
    assert aggmtl(*command, data) == ""


@pytest.mark.parametrize("lang", TEXTS)
def test_monolingual_text_is_identified_despite_a_few_other_lines(tmp_path, lang):
    path = toy.write_lines(tmp_path / "text", [*FRENCH, "", "12", *TEXTS[lang]])
    assert detect_text_language(path, list(TEXTS)) == lang


@pytest.mark.parametrize(
    "lines, message",
    [
        (TEXTS["en"], "looks like English, not Japanese or German"),
        (TEXTS["zh"], "looks like Chinese"),
        (FRENCH, "looks like French"),
        (TEXTS["ja"] * 20 + TEXTS["de"] * 10, r"mixes Japanese \(\d+%\) and German"),
        (TEXTS["en"] + TEXTS["de"], "mixes"),
        (format_table(["ja", "de"]).split("\n"), "mixes"),
        (["1", "2"], "cannot recognize"),
        ([""], "holds no text"),
    ],
)
def test_other_monolingual_text_is_refused(tmp_path, lines, message):
    with pytest.raises(UserError, match=message):
        detect_text_language(toy.write_lines(tmp_path / "text", lines), ["ja", "de"])
