import json

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.readers import json_records
from tests.readers.files import PAIRS, get_drop_reasons, read_pairs, read_rows

RECORDS = [{"ja": ja, "en": en} for ja, en in PAIRS]
JAPANESE, ENGLISH = zip(*PAIRS, strict=True)
DOCUMENTS = {
    "array": RECORDS,
    "wrapped": {"version": 1, "languages": ["ja", "en"], "data": RECORDS},
    "by id": dict(enumerate(RECORDS)),
    "columns": {"ja": JAPANESE, "en": ENGLISH},
    "data frame": {"ja": dict(enumerate(JAPANESE)), "en": dict(enumerate(ENGLISH))},
    "array rows": [["English", "Japanese"], *(pair[::-1] for pair in PAIRS)],
    "generic keys": [{"id": "a", "tgt": ja, "src": en, "tags": ["x"]} for ja, en in PAIRS],
    "translation": [{"translation": r, "scores": {"ja": 0.9, "en": 0.8}} for r in RECORDS],
    "side objects": [
        {"ja": {"id": "a", "text": j}, "en": {"id": "b", "text": e}} for j, e in PAIRS
    ],
    "dialogues": [
        {
            "title": "At home",
            "turns": [
                {"en_speaker": "Ann", "ja_speaker": "アン", "ja_sentence": ja, "en_sentence": en}
                for ja, en in pairs
            ],
        }
        for pairs in (PAIRS[:1], PAIRS[1:])
    ],
}


def format_lines(values):
    return "\n".join(map(json.dumps, values))


@pytest.mark.parametrize("name", DOCUMENTS)
def test_every_document_shape_gives_the_same_rows(tmp_path, name):
    document = DOCUMENTS[name]
    forms = [json.dumps(document), json.dumps(document, indent=1, ensure_ascii=False)]
    if isinstance(document, list):
        forms.append(format_lines(document))
    for text in forms:
        rows = read_rows(tmp_path, "a.json", text)
        assert [(row.texts, row.drop_reason) for row in rows] == [(pair, None) for pair in PAIRS]


def test_keys_can_vary_between_lines(tmp_path):
    text = '{"EN": "cat", "id": 1, "ja": "猫"}\n\n{"ja": "二〇二六", "en": 2026}'
    assert read_pairs(tmp_path, "a.jsonl", text) == [("猫", "cat"), ("二〇二六", "2026")]


@pytest.mark.parametrize("serialize", [format_lines, json.dumps, lambda v: json.dumps({"data": v})])
def test_unusable_records_are_counted(tmp_path, serialize):
    unusable = [{"ja": "犬"}, {"ja": "犬", "en": None}, {"id": 3}]
    unusable += [{"ja": "犬", "en": ["dog"]}, {"ja": "犬", "en": "\ud83d"}]
    rows = read_rows(tmp_path, "a.json", serialize([*unusable, *RECORDS]))
    assert get_drop_reasons(rows) == dict(
        enumerate(["missing translation"] * 3 + ["not text"] * 2, 1)
    )
    assert [row.texts for row in rows[5:]] == PAIRS


@pytest.mark.parametrize(
    "text, columns, message",
    [
        ('{"ja": "猫", "en": "cat"}\n{"ja": "犬"', [], "line 2, column 11: bad JSON"),
        ('[\n{"ja": "猫", "en": "cat"},\n]', [], "line 2, .*bad JSON"),
        ('{"src": "猫", "tgt": "cat"}', ["src", "trg"], "no field 'trg'.*'src', 'tgt'"),
        ('{"id": "s1", "ja": "猫"}', [], "no English column"),
        ('{"ja": ["猫", "犬"], "en": ["cat"]}', [], "lengths 2 and 1"),
        ("[" * 2000 + "]" * 2000, [], "nested too deeply"),
        ("[" + "1," * 5000 + "1]", [], "5,000 commas and brackets; write one JSON object a line"),
    ],
    ids=["truncated", "comma", "field", "language", "unaligned", "deep", "large"],
)
def test_bad_json_is_refused(tmp_path, monkeypatch, text, columns, message):
    monkeypatch.setattr(json_records, "MAX_DOCUMENT_SEPARATORS", 5000)
    with pytest.raises(UserError, match=message):
        read_rows(tmp_path, "a.json", text, columns=columns)
