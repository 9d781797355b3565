"""The four commands that write for a long time, each as a process in its own directory."""

import contextlib
import glob
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

from fairseq_aggmtl.storage.run import LOG, read_history
from tests import toy
from tests.commands import NARROW, PLUGIN, SMALL, load_weights, read_files
from tests.fork_server import start_server
from tests.fork_server.client import SOCKET_VARIABLE, ForkedProcess

NAMES = ("prepare", "train", "augment", "export")

_AGGMTL_WITH_SMALL_CHUNKS = [
    "from fairseq_aggmtl.augmentation import augment",
    "from fairseq_aggmtl.cli.main import main",
    "augment.CHUNK_LINES = 5",
    "main()",
]


class JobProcess(ForkedProcess):
    def __init__(self, server, arguments, **options):
        self._stderr, write_end = os.pipe()
        with open(os.devnull, "r+b") as null:
            descriptors = [null.fileno(), null.fileno(), write_end]
            super().__init__(server[SOCKET_VARIABLE], arguments, descriptors, **options)
        os.close(write_end)

    def read_stderr(self, timeout=120):
        """Returns only when the process has exited, and no worker holds the pipe."""
        blocks = []
        with open(self._stderr, "rb", buffering=0) as pipe:
            while not blocks or blocks[-1]:
                assert select.select([pipe], [], [], timeout)[0], "timeout"
                blocks.append(pipe.read(1 << 16))
        self.wait()
        return b"".join(blocks).decode()


class Job:
    def __init__(self, name, directory, corpus, data, run):
        self.name, self.directory, self.output = name, directory, directory / "out"
        directory.mkdir(exist_ok=True)
        script = shutil.which("fairseq-train" if name == "train" else "aggmtl")
        if name == "prepare":  # enough lines for worker processes
            for lang in ("ja", "en"):
                toy.write_lines(directory / f"big.{lang}", toy.get_lines("train", lang) * 25)
            arguments = ["prepare", "--lang", "en", "--train", "big", "--dev", corpus / "dev"]
            arguments += ["--workers", 2, "--out", "out"]
        elif name == "train":  # most of its time goes to saving
            arguments = [data, *PLUGIN, *SMALL, *NARROW, "--save-dir", "out"]
            arguments += ["--save-interval-updates", 1, "--dropout", 0.1, "--max-valid-steps", 1]
            arguments += ["--max-update", 5, "--keep-interval-updates", 99]
            arguments += ["--batch-size-valid", 2]
        elif name == "augment":
            shutil.copytree(data, self.output)
            script = toy.write_lines(directory / "small_chunks.py", _AGGMTL_WITH_SMALL_CHUNKS)
            arguments = ["augment", run, "--lang", "ja"]
            arguments += ["--mono", corpus / "mono.ja", "--data", "out", "--top-k", 3]
        else:
            arguments = ["export", run, "--out", "out"]
        self.arguments = list(map(str, [script, *arguments]))

    def start(self, max_file_size=None):
        # With torch loaded, forking workers is slow, and Python ignores a signal during a fork.
        server = start_server(()) if self.name == "prepare" else start_server()
        return JobProcess(server, self.arguments, cwd=self.directory, max_file_size=max_file_size)

    def run_under(self, launcher):
        """Run it in a new interpreter, after the command ``launcher``."""
        command = [*launcher, sys.executable, *self.arguments]
        return subprocess.run(command, cwd=self.directory, capture_output=True, encoding="utf-8")

    @contextlib.contextmanager
    def start_writing(self):
        """Yields the process once it has begun to write."""
        patterns = {"train": "out/.*.lock", "augment": "out/corpora/.*.work"}
        pattern = patterns.get(self.name, ".*.lock")
        process = self.start()
        try:
            while process.wait(0.002) is None and not glob.glob(pattern, root_dir=self.directory):
                pass
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def run_to_completion(self):
        """Returns the number of seconds between the first write and the last."""
        with self.start_writing() as process:
            start_time = time.time()
            errors = process.read_stderr()
        assert process.returncode == 0, errors
        return max(path.stat().st_mtime for path in self.output.rglob("*")) - start_time

    def read_result(self):
        """Every visible file, without the clock times in those of a run."""
        files = read_files(self.output)
        if self.name == "train":
            del files[LOG]
            history = read_history(self.output)
            files["history.json"] = [replace(each, seconds=0) for each in history]
            for path in self.output.glob("*.pt"):
                files[path.name] = [each.numpy().tobytes() for each in load_weights(path).values()]
        return files

    def list_temporary_files(self):
        patterns = ("*.partial", "*.tmp", "*.work")
        return [path for pattern in patterns for path in self.directory.rglob(pattern)]
