import sys

from tests.commands import run_checked

# Runs each argument as a command, and prints which slow modules are imported after it.
SCRIPT = """
import contextlib, io, shlex, sys
from fairseq_aggmtl.cli.main import aggmtl
for command in sys.argv[1:]:
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        aggmtl(shlex.split(command), standalone_mode=False)
    print(sorted({"torch", "opencc"} & sys.modules.keys()))
"""


def test_light_commands_import_neither_torch_nor_opencc(corpus, tmp_path):
    commands = ["--help", "tokenize --lang en", "stem", "preset tiny"]
    commands.append(f"prepare --lang en,de --train '{corpus}/dev' --out '{tmp_path}/data'")
    output = run_checked(sys.executable, "-c", SCRIPT, *commands, stdin="a\n")
    assert output.splitlines() == ["[]"] * len(commands)
