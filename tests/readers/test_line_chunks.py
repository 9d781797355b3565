import os
import threading

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.readers import line_chunks
from fairseq_aggmtl.readers.line_chunks import read_line_chunks


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


def write_in_background(path, content):
    threading.Thread(target=path.write_bytes, args=[content], daemon=True).start()


@pytest.mark.parametrize("line, expected_sizes", [("a", [4, 4, 2]), ("a" * 7, [3, 3, 3, 1])])
def test_a_chunk_is_bounded_by_lines_and_characters(
    line, expected_sizes, pipe, tmp_path, monkeypatch
):
    monkeypatch.setattr(line_chunks, "MAX_CHUNK_LINES", 4)
    monkeypatch.setattr(line_chunks, "MAX_CHUNK_CHARACTERS", 20)
    monkeypatch.setattr(line_chunks, "_FIRST_CHUNK_SECONDS", 60)
    content = f"{line}\n".encode() * 10
    (tmp_path / "file").write_bytes(content)
    assert list(map(len, read_line_chunks(tmp_path / "file"))) == expected_sizes
    write_in_background(pipe, content)
    sizes = list(map(len, read_line_chunks(pipe)))
    assert sum(sizes) == 10 and sizes[0] == max(sizes) == expected_sizes[0]


def test_a_chunk_of_an_open_pipe_has_the_complete_lines_that_have_arrived(pipe):
    chunks = read_line_chunks(pipe)
    with open(pipe, "r+b", buffering=0) as writer:
        writer.write("a\n\n猫".encode()[:-1])
        assert next(chunks) == ["a", ""]
        writer.write("猫\r\nlast".encode()[2:])
        assert next(chunks) == ["猫"]
    assert list(chunks) == [["last"]]


def test_an_error_in_a_pipe_follows_the_lines_before_it(pipe):
    write_in_background(pipe, b"a\n\xff\n")
    chunks = read_line_chunks(pipe)
    assert next(chunks) == ["a"]
    with pytest.raises(UserError, match="line 2 is not UTF-8"):
        next(chunks)
