"""A cell: a directory named by its fingerprint, and the commands whose steps fill it."""

import functools
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_aggmtl.storage.manifest import RUN_MANIFEST, read_record, report_damage, write_record
from fairseq_aggmtl.storage.run import LAST
from fairseq_aggmtl.utils.atomic import lock_path
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.schema import Field, Schema
from fairseq_aggmtl.workflow.processes import find_flag_value, run_process
from fairseq_aggmtl.workflow.provenance import get_current_provenance, record_provenance
from fairseq_aggmtl.workflow.steps import Step

CELL_RECORD = "cell.json"
LOG = "log.txt"


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    output_name: str  # a file in the cell's directory, which exists once the command has succeeded
    writes_stdout: bool = False  # if false, that file is empty, and stdout goes to the log
    style: str | None = None  # for a translation: passed if ``style_run`` was trained with it
    style_run: str = ""

    def resolve_arguments(self) -> list[str]:
        """A run's styles are known only after training: they depend on its corpora and tags."""
        if not self.style:
            return self.arguments
        manifest = Path(self.style_run) / RUN_MANIFEST
        if manifest.exists() and self.style not in read_record(manifest)["tags"]["styles"]:
            return self.arguments
        return [*self.arguments, "--style", self.style]


_COMMAND_SCHEMA = Schema(
    Field("words", "arguments", list[str]),
    Field("result", "output_name", str),
    Field("prints_result", "writes_stdout", bool),
    Field("style", "style", str | None, required=False),
    Field("style_run", "style_run", str, required=False),
)
_CELL_SCHEMA = Schema(
    Field("commands", "commands", list[dict[str, Any]]), Field("needs", "dependencies", list[str])
)


@dataclass(frozen=True)
class Cell:
    directory: Path
    commands: list[Command]
    dependencies: list[Path]  # outputs of other cells

    def list_remaining(self) -> list[Command]:
        return [command for command in self.commands if not self._get_step(command).is_finished()]

    def list_outputs(self) -> list[Path]:
        return [self._get_step(command).output for command in self.commands]

    def format_script(self) -> str:
        """The remaining commands, in shell syntax."""
        lines = []
        for command in self.list_remaining():
            output = shlex.quote(str(self._get_step(command).output))
            redirection = f" >{output}" if command.writes_stdout else ""
            lines.append(f"{shlex.join(command.resolve_arguments())}{redirection}\n")
        return "".join(lines)

    def save(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        commands = list(map(_COMMAND_SCHEMA.encode_object, self.commands))
        fields = {"commands": commands, "needs": list(map(str, self.dependencies))}
        write_record(self.directory / CELL_RECORD, fields)

    @classmethod
    def load(cls, directory: Path) -> "Cell":
        if not (directory / CELL_RECORD).is_file():
            raise UserError(f"{directory} is not a cell; `aggmtl experiment` makes them")
        fields = read_record(directory / CELL_RECORD, _CELL_SCHEMA)
        with report_damage(directory / CELL_RECORD):
            commands = [Command(**_COMMAND_SCHEMA.decode_record(c)) for c in fields["commands"]]
        return cls(directory, commands, list(map(Path, fields["dependencies"])))

    def run(self) -> None:
        # Waiting lets two experiments, or a job that was submitted twice, share a cell.
        with lock_path(self.directory / CELL_RECORD, wait=True):
            for command in self.list_remaining():
                self._check_dependencies()
                self._get_step(command).run(functools.partial(self._run_command, command))

    def _get_step(self, command: Command) -> Step:
        return Step(self.directory / command.output_name)

    def _check_dependencies(self) -> None:
        for path in self.dependencies:
            if not Step(path).is_finished():
                raise UserError(f"{self.directory.name} needs {path.parent.name} to finish first")

    def _run_command(self, command: Command, output: Path) -> None:
        log_path, arguments = self.directory / LOG, command.resolve_arguments()
        run_directory = find_flag_value(arguments, "--save-dir")
        record_provenance(
            self.directory,
            command.output_name,
            get_current_provenance(cpu_only="--cpu" in arguments),
            resumes=bool(run_directory and Path(run_directory, LAST).exists()),
        )
        with output.open("wb") as file, log_path.open("a", encoding="utf-8") as log:
            print("$", shlex.join(arguments), file=log, flush=True)
            status = run_process(
                arguments, stdout=file if command.writes_stdout else log, stderr=log
            )
        if status:
            last_line = log_path.read_bytes().decode(errors="replace").splitlines()[-1]
            cause = f"killed by signal {-status}" if status < 0 else last_line[:300]
            raise UserError(f"{self.directory.name} failed: {cause} (see {log_path})")


def find_prerequisites(cell: Cell, cells: Sequence[Cell]) -> list[Cell]:
    return [other for other in cells if not set(cell.dependencies).isdisjoint(other.list_outputs())]


def build_cell_command(cell: Cell) -> list[str]:
    return ["aggmtl", "cell", str(cell.directory)]
