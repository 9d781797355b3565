"""recipes/setup.sh, with shell scripts in place of the interpreters, pip and uv."""

import shutil

import pytest

from tests import toy
from tests.commands import ROOT, run_process

VERSION = (ROOT / ".python-version").read_text().strip()
PYTHON_SCRIPT = """#!/bin/sh
case "$*" in
  --version) echo Python {version}.1 ;;
  *purelib*) echo .venv ;;
  "-m venv --clear .venv")
    rm -rf .venv; mkdir -p .venv/bin; cp "$0" .venv/bin/python; cp "$0" .venv/bin/pip ;;
  *) echo "{version} $*" >>pip.log ;;
esac"""


def write_script(path, text):
    toy.write_lines(path, [text]).chmod(0o755)


@pytest.fixture
def run_setup(tmp_path):
    """The machine's default Python is newer than the project's, and .venv is from an older one."""
    shutil.copytree(ROOT / "recipes", tmp_path / "recipes")
    for name in ("requirements.lock", "pyproject.toml", ".python-version"):
        shutil.copy(ROOT / name, tmp_path / name)
    versions = {"bin/python3": "3.99", ".venv/bin/python": "3.11", ".venv/bin/pip": "3.11"}
    for name, version in {**versions, "downloads/python": VERSION}.items():
        write_script(tmp_path / name, PYTHON_SCRIPT.format(version=version))
    for name in (f"python{VERSION}", "uv"):  # as pyenv's shim for a missing version does
        write_script(tmp_path / "bin" / name, "#!/bin/sh\nexit 127")

    def run(*arguments):
        log = toy.write_lines(tmp_path / "pip.log", [])
        env = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin"}
        result = run_process(tmp_path / "recipes/setup.sh", *arguments, env=env)
        return result, log.read_text().splitlines()

    return run


def test_uv_provides_a_missing_python_and_the_old_environment_is_replaced(run_setup, tmp_path):
    result, pip_calls = run_setup()
    assert result.returncode == 1 and f"cannot get Python {VERSION}" in result.stderr
    assert not pip_calls and (tmp_path / ".venv/bin/python").exists()

    marker = tmp_path / "downloaded"
    uv_script = f"""#!/bin/sh
    if [ $2 = install ]; then touch {marker}
    else ls {marker} >&2 && echo {tmp_path}/downloads/python; fi"""
    write_script(tmp_path / "bin/uv", uv_script)
    result, pip_calls = run_setup()
    assert result.returncode == 0, result.stderr
    assert {call.split()[0] for call in pip_calls} == {VERSION}
    assert run_setup()[1] == []


def test_the_cpu_build_is_remembered(run_setup, tmp_path):
    shutil.copy(tmp_path / "downloads/python", tmp_path / f"bin/python{VERSION}")
    assert not any("whl/cpu" in call for call in run_setup()[1])
    assert "whl/cpu torch" in run_setup("--cpu")[1][0]
    assert run_setup()[1] == []
    (tmp_path / "requirements.lock").write_text("")
    assert "whl/cpu torch" in run_setup()[1][0]
