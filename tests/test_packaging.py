"""The serving build. tests/setups.sh installs it; here its absent packages are only hidden."""

import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from fairseq_aggmtl.utils.dependencies import INSTALL_ADVICE
from tests import toy
from tests.commands import ROOT, run_process

FULL, SERVING = (
    tomllib.loads((ROOT / name / "pyproject.toml").read_text()) for name in (".", "serving")
)
STORED = ROOT / "tests/folders/5d423b0"
SCRIPT = f"""
import sys
sys.modules.update(dict.fromkeys({list(INSTALL_ADVICE)}))
from fairseq_aggmtl.cli.main import main
main()
"""


def list_requirements(configuration):
    project = configuration["project"]
    return set(project["dependencies"]).union(*project["optional-dependencies"].values())


def test_the_two_builds_agree():
    full, serving = FULL["project"], SERVING["project"]
    assert list_requirements(SERVING) <= list_requirements(FULL)
    assert serving["version"] == f"{full['version']}+serving"
    assert SERVING["build-system"] == FULL["build-system"]
    for key in ("name", "license", "requires-python", "scripts"):
        assert serving[key] == full[key]


def test_each_absent_package_has_install_advice():
    absent = set(FULL["project"]["dependencies"]) - set(SERVING["project"]["dependencies"])
    modules = {Requirement(each).name.removesuffix("-fixed") for each in absent}
    assert modules == INSTALL_ADVICE.keys()


@pytest.mark.parametrize(
    "arguments, expected",
    [
        (["--help"], "translate"),
        (["translate", STORED / "export", "--to", "en"], toy.get_lines("test", "en")[0]),
    ],
    ids=["help", "translate"],
)
def test_a_serving_command_needs_no_absent_package(arguments, expected):
    source = toy.get_lines("test", "ja")[0]
    result = run_process(sys.executable, "-c", SCRIPT, *arguments, stdin=source)
    assert expected in result.stdout, result.stderr


@pytest.mark.parametrize(
    "arguments, advice",
    [
        (["translate", STORED / "run", "--to", "en"], "pip install '.[export]'"),
        (["export", STORED / "run", "--out", "export"], "pip install '.[export]'"),
        (["tokenize", "--lang", "zh"], "pip install jieba opencc"),
    ],
    ids=["translate", "export", "chinese"],
)
def test_another_command_says_what_to_install(arguments, advice, tmp_path):
    result = run_process(sys.executable, "-c", SCRIPT, *arguments, stdin="猫", cwd=tmp_path)
    (message,) = result.stderr.splitlines()
    assert result.returncode == 1 and message.endswith(advice)
