import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.storage.data import read_data_directory
from fairseq_aggmtl.utils.atomic import write_directory_atomically


def test_a_failed_write_leaves_nothing(tmp_path):
    with (
        pytest.raises(KeyboardInterrupt),
        write_directory_atomically(tmp_path / "out") as directory,
    ):
        (directory / "half").touch()
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_two_writers_of_one_directory_are_kept_apart(tmp_path):
    with write_directory_atomically(tmp_path / "out") as directory:
        (directory / "first").touch()
        with (
            pytest.raises(UserError, match="another command"),
            write_directory_atomically(tmp_path / "out"),
        ):
            pass
    assert (tmp_path / "out/first").exists()


def test_a_newer_format_is_named(own_data):
    (own_data / "data.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="format 99.*upgrade"):
        read_data_directory(own_data)


def test_a_stream_that_is_cut_short_is_named(own_data):
    path = own_data / "corpora/train/ja.bin"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UserError, match="ja.bin.*cut short"):
        read_data_directory(own_data).get_corpus("train").get_stream("ja")
