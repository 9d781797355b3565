"""A command of a shell recipe as a step, whose inputs are the paths among its arguments."""

import os
from collections.abc import Sequence
from pathlib import Path

from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note
from fairseq_aggmtl.workflow.fingerprints import (
    compute_fingerprint,
    compute_path_digest,
    describe_arguments,
    expand_path,
)
from fairseq_aggmtl.workflow.processes import run_process
from fairseq_aggmtl.workflow.steps import Step

OUTPUT_PLACEHOLDER = "{output}"


def run_shell_step(
    output: Path, command: Sequence[str], *, extra_inputs: Sequence[str], in_place: bool
) -> None:
    """Exits with the status of ``command`` if it fails."""
    if output.name in ("", ".."):
        raise UserError(f"OUTPUT must end in a file or directory name, not {output}")
    step = _build_step(output, command, extra_inputs, in_place)
    writes_stdout = not in_place and all(OUTPUT_PLACEHOLDER not in word for word in command)

    def write_output(path: Path) -> None:
        arguments = [word.replace(OUTPUT_PLACEHOLDER, str(path)) for word in command]
        if f"BASH_FUNC_{command[0]}%%" in os.environ:  # from `export -f`
            arguments = ["bash", "-euo", "pipefail", "-c", '"$@"', "bash", *arguments]
        if writes_stdout:
            with path.open("wb") as file:
                status = run_process(arguments, stdout=file)
        else:
            status = run_process(arguments)
        if status:
            raise SystemExit(status if status > 0 else 128 - status)

    if not step.run(write_output):
        missing = [path for path in step.input_digests if not expand_path(path)]
        suffix = f", though its input {missing[0]} is missing" if missing else ""
        print_note(f"{output} is already made{suffix}")


def _build_step(
    output: Path, command: Sequence[str], extra_inputs: Sequence[str], in_place: bool
) -> Step:
    stored_digests = Step(output).read_record().get("input_digests", {})
    input_digests: dict[str, str] = {}

    def compute_digest(argument: str) -> str | None:
        if os.path.realpath(argument) == os.path.realpath(output):
            return OUTPUT_PLACEHOLDER
        digest = compute_path_digest(argument, exclude=output)
        if not expand_path(argument):  # deleting an input invalidates nothing
            digest = stored_digests.get(os.path.abspath(argument))
        if digest:
            input_digests[os.path.abspath(argument)] = digest
        return digest

    extra_digests = list(map(compute_digest, extra_inputs))
    if None in extra_digests:
        raise UserError(f"--input {extra_inputs[extra_digests.index(None)]} does not exist")
    description = [describe_arguments(command, compute_digest), extra_digests]
    return Step(output, compute_fingerprint(description), input_digests, in_place)
