import bz2
import gzip
import lzma

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.readers.text_files import MAX_SENTENCE, read_lines

LINES = ["猫がいる。", "", "犬もいる。"]
TEXT = "\n".join(LINES) + "\n"


def read_content(tmp_path, content, name="コーパス 1.ja", encoding=None):
    (tmp_path / name).write_bytes(content)
    return list(read_lines(tmp_path / name, encoding))


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        ("\ufeff" + TEXT).encode("utf-16-be"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.rstrip().encode(),
    ],
)
def test_ways_of_saving_give_the_same_lines(tmp_path, content):
    assert read_content(tmp_path, content) == LINES


@pytest.mark.parametrize("suffix, module", [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
def test_compressed_files_are_read_and_damage_is_named(tmp_path, suffix, module):
    packed = module.compress(TEXT.encode())
    assert read_content(tmp_path, packed, f"a.{suffix}") == LINES
    for broken in (packed[:-9], b"not compressed at all"):
        with pytest.raises(UserError, match=rf"a\.{suffix}, line \d.*damaged"):
            read_content(tmp_path, broken, f"a.{suffix}")


@pytest.mark.parametrize("encoding", ["shift_jis", "euc-jp", "gb18030"])
def test_other_encodings_need_the_flag(tmp_path, encoding):
    content = ("abc\n" + TEXT).encode(encoding)
    assert read_content(tmp_path, content, encoding=encoding) == ["abc", *LINES]
    with pytest.raises(UserError, match=r"1\.ja, line 2 .*--encoding"):
        read_content(tmp_path, content)


def test_shift_jis_is_read_as_windows_writes_it(tmp_path):
    assert read_content(tmp_path, "①髙\n".encode("cp932"), encoding="Shift_JIS") == ["①髙"]


def test_only_a_line_feed_ends_a_line(tmp_path):
    lines = read_content(tmp_path, "a\rb\0c\u2028d\x85e\x0cf\ng\n".encode())
    assert [line.split() for line in lines] == [list("abcdef"), ["g"]]


@pytest.mark.parametrize(
    "content, message",
    [
        (b"one\rtwo\rthree\r", "CR alone"),
        ("some English\n".encode("utf-16-le"), "--encoding"),
        (b"ok\n" + b"x" * (MAX_SENTENCE + 1), "line 2 is over 50,000 characters"),
    ],
    ids=["cr", "utf-16", "long"],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read_content(tmp_path, content)
