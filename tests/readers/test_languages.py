"""Several languages in one file, and two scripts of one. The sentences are model-written."""

import json

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.preprocessing.validation import validate_corpus
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.readers.discovery import split_by_language
from fairseq_aggmtl.readers.headings import HeadingMatch, match_heading
from tests import toy
from tests.readers.files import join_rows

TEXTS = {
    "ja": ["窓を閉めてください。", "この橋は古い。", "鍵がありません。"],
    "en": ["Please close the window.", "This bridge is old.", "I don't have the key."],
    "de": ["Bitte mach das Fenster zu.", "Die Brücke ist alt.", "Ich habe keinen Schlüssel."],
    "fi": ["Sulje ikkuna.", "Silta on vanha.", "Minulla ei ole avainta."],
    "ru": ["Закройте окно.", "Этот мост старый.", "У меня нет ключа."],
    "zh-Hans": ["请关上窗户。", "这座桥很旧。", "我没有钥匙。"],
    "zh-Hant": ["請關上窗戶。", "這座橋很舊。", "我沒有鑰匙。"],
}
TEXTS["zh"] = TEXTS["zh-Hans"]


def iterate_records(columns):
    for texts in zip(*columns.values(), strict=True):
        yield {label: text for label, text in zip(columns, texts, strict=True) if text}


def write_prefix(path, columns):
    for label, texts in columns.items():
        toy.write_lines(path.with_suffix(f".{label}"), texts)
    return path


def write_table(path, columns):
    path.write_text(join_rows([columns, *zip(*columns.values(), strict=True)]))
    return path


def write_headerless_table(path, columns):
    path.write_text(join_rows(record.values() for record in iterate_records(columns)))
    return path


def write_json_lines(path, columns):
    return toy.write_lines(path.with_suffix(".jsonl"), map(json.dumps, iterate_records(columns)))


def write_json_pairs(path, columns):
    """One record for each pair, so a sentence's translations are in different records."""
    first, *labels = columns
    records = [
        record
        for label in labels
        for record in iterate_records({first: columns[first], label: columns[label]})
        if label in record
    ]
    return toy.write_lines(path.with_suffix(".jsonl"), map(json.dumps, records))


def write_tmx(path, columns):
    units = [
        "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in items)
        for index, record in enumerate(iterate_records(columns))
        for items in [sorted(record.items(), reverse=bool(index % 2))]
    ]
    lines = ["<tmx><body>", *(f"<tu>{unit}</tu>" for unit in units), "</body></tmx>"]
    return toy.write_lines(path.with_suffix(".tmx"), lines)


def write_xliff(path, columns):
    first, *labels = columns
    lines = ["<xliff>"]
    for label in labels:
        lines.append(f'<file source-language="{first}" target-language="{label}">')
        for source, target in zip(columns[first], columns[label], strict=True):
            lines.append(f"<trans-unit><source>{source}</source><target>{target}</target>")
            lines.append("</trans-unit>")
        lines.append("</file>")
    return toy.write_lines(path.with_suffix(".xlf"), [*lines, "</xliff>"])


WRITERS = [
    write_prefix,
    write_table,
    write_headerless_table,
    write_json_lines,
    write_json_pairs,
    write_tmx,
    write_xliff,
]


def select_texts(*langs):
    return {lang: TEXTS[lang] for lang in langs}


def read_languages(path, langs, **options):
    """By language, the translations that remain after validation."""
    texts = {}
    for reader in split_by_language(CorpusReader(path, ("ja", *langs.split(",")), **options)):
        scan = validate_corpus([reader], ())
        texts[reader.langs[1]] = [
            row.texts[1]
            for index, row in enumerate(scan.read_rows())
            if not any(mask[index] for mask in scan.drop_masks.values())
        ]
    return texts


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize(
    "present, requested, expected",
    [
        ("en,zh", "en,zh", "en,zh"),
        ("en", "en,zh", "en"),
        ("zh", "en,zh", "zh"),
        ("de,en", "en,de", "en,de"),
        ("en", "de,en", "en"),
        ("de", "en,de", "de"),
        ("fi", "en,fi", "fi"),
        ("fi,en", "en,fi", "en,fi"),
        ("en,de,ru", "de", "de"),
        ("ru,zh", "de,ru", "ru"),
    ],
)
def test_a_corpus_gives_the_requested_languages_that_it_has(
    tmp_path, write, present, requested, expected
):
    path = write(tmp_path / "corpus", select_texts("ja", *present.split(",")))
    assert read_languages(path, requested) == select_texts(*expected.split(","))


@pytest.mark.parametrize("write", WRITERS)
def test_a_row_that_lacks_one_language_gives_the_other(tmp_path, write):
    columns = {**select_texts("ja", "en"), "zh": ["", *TEXTS["zh"][1:]]}
    texts = read_languages(write(tmp_path / "corpus", columns), "en,zh")
    assert texts == {"en": TEXTS["en"], "zh": TEXTS["zh"][1:]}


@pytest.mark.parametrize("write", WRITERS)
def test_a_language_can_start_after_the_sampled_rows(tmp_path, write):
    columns = {lang: toy.get_lines("train", lang)[:230] for lang in ("ja", "en", "zh")}
    columns["zh"][:220] = [""] * 220
    texts = read_languages(write(tmp_path / "corpus", columns), "en,zh")
    assert texts == {"en": columns["en"], "zh": columns["zh"][220:]}


@pytest.mark.parametrize("write", WRITERS)
def test_a_corpus_without_any_requested_language_is_an_error(tmp_path, write):
    path = write(tmp_path / "corpus", select_texts("ja", "ru"))
    with pytest.raises(UserError, match="has none of --lang en,zh"):
        read_languages(path, "en,zh")


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("tags", [("zh-Hant", "zh-Hans"), ("zh-TW", "zh-CN")])
def test_two_scripts_for_one_sentence_need_a_choice(tmp_path, write, tags):
    columns = {"ja": TEXTS["ja"], tags[0]: TEXTS["zh-Hant"], tags[1]: TEXTS["zh-Hans"]}
    path = write(tmp_path / "corpus", columns)
    for langs in ("zh", "en,zh"):
        with pytest.raises(UserError, match="both Simplified .* Traditional .* --lang zh-Hant$"):
            read_languages(path, langs)
    for lang in ("zh-Hans", "zh-Hant"):
        assert read_languages(path, lang) == select_texts(lang)


@pytest.mark.parametrize(
    "headings",
    [
        ("繁体字", "簡体字"),
        ("繁體中文", "中文"),
        ("Chinese (Taiwan)", "Chinese (PRC)"),
        ("Traditional Chinese", "Simplified Chinese"),
    ],
)
def test_the_script_of_a_column_is_found_from_its_heading_or_its_text(tmp_path, headings):
    columns = {"ja": TEXTS["ja"], headings[0]: TEXTS["zh-Hant"], headings[1]: TEXTS["zh-Hans"]}
    path = write_table(tmp_path / "corpus", columns)
    with pytest.raises(UserError, match="both Simplified"):
        read_languages(path, "zh")
    assert read_languages(path, "zh-Hant") == select_texts("zh-Hant")
    assert read_languages(path, "zh", columns=["1", "3"]) == select_texts("zh")


@pytest.mark.parametrize("write", WRITERS)
def test_text_in_the_other_script_is_read_if_it_is_the_only_one(tmp_path, write):
    path = write(tmp_path / "corpus", select_texts("ja", "zh-Hant"))
    assert read_languages(path, "zh-Hans") == {"zh-Hans": TEXTS["zh-Hant"]}


def test_columns_has_one_entry_for_each_language(tmp_path):
    columns = dict(zip("abc", select_texts("zh", "ja", "en").values(), strict=True))
    path = write_table(tmp_path / "corpus", columns)
    assert read_languages(path, "en,zh", columns=["b", "c", "a"]) == select_texts("en", "zh")
    assert read_languages(path, "en,zh", columns=["b", "c", "d"]) == select_texts("en")
    with pytest.raises(UserError, match="must have 3 names or numbers, for ja and en and zh"):
        read_languages(path, "en,zh", columns=["b", "c"])


@pytest.mark.parametrize(
    "write, heading, texts, lang",
    [
        (write_table, "分類", ["依頼", "建築", "生活"], "zh"),
        (write_headerless_table, "", ["日常"] * 3, "zh"),
        (write_headerless_table, "", ["", "意味不明", ""], "zh"),
        (write_headerless_table, "", ["Looks good", "Too literal", ""], "de"),
        (write_headerless_table, "", [f"CC BY 2.0 by user {name}." for name in "ABC"], "de"),
        (write_table, "review", ["Looks good", "Too literal", "Check again"], "de"),
    ],
)
def test_a_column_of_annotations_is_not_a_language(tmp_path, write, heading, texts, lang):
    path = write(tmp_path / "corpus", {**select_texts("ja", "en"), heading: texts})
    assert read_languages(path, f"en,{lang}") == select_texts("en")


@pytest.mark.parametrize(
    "write, message",
    [(write_headerless_table, "has no German column"), (write_prefix, "English, not German")],
)
def test_english_is_not_read_as_another_language_of_its_script(tmp_path, write, message):
    path = write(tmp_path / "corpus", {"ja": TEXTS["ja"], "de": TEXTS["en"]})
    with pytest.raises(UserError, match=message):
        read_languages(path, "de")


def test_unlabeled_terms_of_a_shared_script_are_ambiguous(tmp_path):
    path = write_headerless_table(
        tmp_path / "corpus", {"ja": ["犬", "猫"], "de": ["Hund", "Katze"]}
    )
    with pytest.raises(UserError, match="could be en or de"):
        read_languages(path, "en,de")


@pytest.mark.parametrize(
    "heading, lang, expected",
    [
        ("Deutsch", "de", HeadingMatch.EXACT),
        ("de-IT", "de", HeadingMatch.EXACT),
        ("de-IT", "it", HeadingMatch.NONE),
        ("例文（ドイツ語）", "de", HeadingMatch.QUALIFIED),
        ("Français", "fr", HeadingMatch.EXACT),
        ("ru-Latn", "ru", HeadingMatch.PARTIAL),
        ("English as spoken", "en", HeadingMatch.PARTIAL),
        ("English to German", "en", HeadingMatch.NONE),
    ],
)
def test_a_heading_names_any_registered_language(heading, lang, expected):
    assert match_heading(heading, lang) == expected
