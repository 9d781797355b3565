"""Stored records follow their schemas, and damaged files are refused by name."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.augmentation.augment import SEARCH_SCHEMA
from fairseq_aggmtl.search.settings import DecodingConfig
from fairseq_aggmtl.storage.data import CORPUS_SCHEMA, CorpusRecord, read_data_directory
from fairseq_aggmtl.storage.manifest import CHECKSUMS, read_tokenizer, write_tokenizer
from fairseq_aggmtl.tokenization.tokenizer import FILES, PIPELINE
from tests import toy
from tests.tokenization.test_tokenizer import ENGLISH, learn_toy_tokenizer

STORED = Path(__file__).parents[1] / "folders/5d423b0"
OWN_FILES = [name for name in FILES if name != PIPELINE]  # only a stock project has that one
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0123\nsize 456\n"


def keep_first_half_of_lines(content):
    lines = content.splitlines(keepends=True)
    return b"".join(lines[: len(lines) // 2])


CORRUPTIONS = {
    "empty": lambda content: b"",
    "truncated in a line": lambda content: content[:-3],
    "truncated after a line": keep_first_half_of_lines,
    "LFS pointer": lambda content: LFS_POINTER,
    "binary": lambda content: b"\xff\xfe" + content,
    "deleted": None,
}


@pytest.fixture(params=["format 1", "format 2"])
def tokenizer_directory(request, tmp_path):
    for name in OWN_FILES:
        shutil.copy(STORED / "data" / name, tmp_path)
    if request.param == "format 2":
        write_tokenizer(tmp_path, read_tokenizer(tmp_path))
    return tmp_path


@pytest.mark.parametrize("name", OWN_FILES)
@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_a_damaged_tokenizer_file_is_named(tokenizer_directory, name, corruption):
    path = tokenizer_directory / name
    if corrupt := CORRUPTIONS[corruption]:
        path.write_bytes(corrupt(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(UserError) as raised:
        read_tokenizer(tokenizer_directory)
    assert str(raised.value).startswith(f"{path} is") and "\n" not in str(raised.value)


def test_converted_line_endings_change_nothing(tokenizer_directory):
    for path in tokenizer_directory.iterdir():
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_tokenizer(tokenizer_directory).files == read_tokenizer(STORED / "data").files


@pytest.mark.parametrize("name", ["run", "export"])
def test_format_1_keeps_its_fingerprint_which_detects_a_reordered_dictionary(name, tmp_path):
    directory = shutil.copytree(STORED / name, tmp_path / name)
    assert read_tokenizer(directory).fingerprint in (directory / f"{name}.json").read_text()
    first, second, *rest = (directory / "dict.txt").read_bytes().splitlines(keepends=True)
    (directory / "dict.txt").write_bytes(b"".join([second, first, *rest]))
    with pytest.raises(UserError, match="dict.txt is damaged.*fingerprint"):
        read_tokenizer(directory)


@pytest.mark.parametrize(
    "settings",
    [{"merges": 0}, {"word_vocab": 30}, {"stem_aware": True}, {"tokenized": ["en"]}],
    ids=str,
)
def test_any_intact_vocabulary_opens_without_checksums(settings, tmp_path):
    tokenizer = learn_toy_tokenizer(en=ENGLISH * 9, **settings)
    write_tokenizer(tmp_path, tokenizer)
    (tmp_path / CHECKSUMS).unlink()
    assert read_tokenizer(tmp_path).files == tokenizer.files


@pytest.mark.parametrize(
    "name, change, message",
    [
        ("data.json", lambda record: [], "no format number"),
        ("data.json", lambda record: {"format": "2"}, "no format number"),
        ("corpora/dev/corpus.json", lambda record: {"format": 2}, "missing key 'role'"),
        ("corpora/dev/corpus.json", lambda record: record | {"size": 1}, "unknown key 'size'"),
        ("corpora/dev/corpus.json", lambda record: record | {"role": "dev"}, "'dev' for key"),
        ("corpora/dev/corpus.json", lambda record: record | {"lines": True}, "key 'lines'"),
        ("corpora/dev/corpus.json", lambda record: record | {"streams": [1]}, "key 'streams'"),
        ("text.json", lambda record: record | {"analyser": {}}, "missing key 'ja_dict'"),
        ("output_sets.json", lambda record: {"ja": [0]}, "a list of ids"),
    ],
)
def test_a_malformed_record_is_named_with_its_key(tmp_path, name, change, message):
    data = shutil.copytree(STORED / "data", tmp_path / "data")
    (data / name).write_text(json.dumps(change(json.loads((data / name).read_text()))))
    with pytest.raises(UserError, match=f"{name} is damaged .*{message}"):
        read_data_directory(data)


def test_a_truncated_reference_is_named(own_data):
    toy.write_lines(own_data / "corpora/dev/en.txt", toy.get_lines("dev", "en")[:-1])
    with pytest.raises(UserError, match="en.txt is damaged .*29 of 30 lines"):
        read_data_directory(own_data).get_corpus("dev").read_raw_lines("en")


@pytest.mark.parametrize(
    "schema, cls", [(CORPUS_SCHEMA, CorpusRecord), (SEARCH_SCHEMA, DecodingConfig)]
)
def test_a_schema_covers_every_field_of_its_class(schema, cls):
    # A job stores the first three beside its search, and has no flag for the last.
    exempt = {"text_processing", "stopping_rule", "approximate", "no_repeat_ngram_size"}
    exempt |= {"reverse_weight", "length_reward", "unset_fields"}  # stored only if set; no setting
    expected = {field.name for field in dataclasses.fields(cls)} - exempt
    assert {field.attribute for field in schema.fields} == expected
