import subprocess

import pytest

from tests.commands import NARROW, PLUGIN, SMALL, run_checked, run_process


def test_stem_prints_one_line_for_each_input_line():
    assert (
        run_checked("aggmtl", "stem", stdin="実験によってこの結果が検証された。\n\n")
        == "実験 この 結果 検証 する\n\n"
    )


def test_a_filter_answers_each_line_before_the_next_arrives():
    with subprocess.Popen(
        ["aggmtl", "stem"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdin.write("走った\n".encode())
        process.stdin.flush()
        assert process.stdout.readline().decode() == "走る\n"


def test_tokenize_and_detokenize_in_a_plain_locale(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    monkeypatch.setenv("PYTHONUTF8", "0")
    text = "Infobox Buddhist は<MT>です。\n\n"
    tokens = run_checked("aggmtl", "tokenize", "--lang", "ja", stdin=text)
    assert run_checked("aggmtl", "detokenize", "--lang", "ja", stdin=tokens) == text


@pytest.mark.parametrize(
    "command, message",
    [
        ("aggmtl tokenize --lang xx", "unknown language 'xx'; use one of ja, en"),
        ("aggmtl stem --ja-dict nowhere", "--ja-dict nowhere"),
        ("aggmtl prepare --lang en --train nothing --out data", "nothing.ja does not exist"),
        ("aggmtl translate nothing --to en", "nothing does not exist"),
    ],
)
def test_a_user_error_is_one_line(tmp_path, command, message):
    result = run_process(*command.split(), cwd=tmp_path)
    assert result.returncode and result.stderr.count("\n") == 1 and message in result.stderr
    assert not result.stdout and not list(tmp_path.iterdir())


def test_fairseq_train_prints_no_warning_and_a_user_error_as_one_line(data, tmp_path):
    command = ["fairseq-train", data, *PLUGIN, *SMALL, *NARROW, "--save-dir", tmp_path / "run"]
    result = run_process(*command, "--aux-ratio", "-1")
    assert (result.returncode, result.stderr) == (
        1,
        "fairseq-train: --aux-ratio must be 0 or more, not -1.0\n",
    )
    for arguments in (command, ["aggmtl", "translate", tmp_path / "run", "--to", "en"]):
        result = run_process(*arguments, stdin="猫\n")
        assert (result.returncode, result.stderr) == (0, "")
