"""What the console says about a run's data, model and mix, and the command that translates."""

import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch

from fairseq_aggmtl.batching.sampling import Mix
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.selection import TaskDataset, split_mix_key
from fairseq_aggmtl.storage.data import Corpus, DataDirectory
from fairseq_aggmtl.storage.training_config import format_flag

_ENCODING_ARGUMENTS = ("tokenizer", "bpe", "bpe_codes", "sentencepiece_model", "post_process")
_MAX_SAMPLE_CHARACTERS = 40


def describe_run(
    trainer: Any,
    data: DataDirectory,
    datasets: Sequence[TaskDataset],
    mix: Mix,
    *,
    epoch: int,
    dtype: torch.dtype,
    initial_weights: Path | None,
) -> dict[str, str]:
    corpora = dict.fromkeys(dataset.corpus for dataset in datasets)
    parameter_count = sum(parameter.numel() for parameter in trainer.get_model().parameters())
    data_text = f"{data.path}: {_describe_corpora(corpora)}"
    if dev_corpora := _list_dev_corpora(trainer.cfg, data):
        data_text += f"; validation on {_describe_corpora(dev_corpora)}"
    return {
        "data": data_text,
        "model": f"{trainer.cfg.model.arch}, {parameter_count:,} parameters"
        + (f", from {initial_weights}" if initial_weights else ""),
        "device": f"{_describe_device(trainer)}, {str(dtype).removeprefix('torch.')}",
        "mix": describe_mix(mix, epoch),
    }


def describe_mix(mix: Mix, epoch: int) -> str:
    """Each task's share of the examples in ``epoch``, and each language's."""
    rates: Counter[str] = Counter()
    for key in mix.weights:
        rates[split_mix_key(key)[0]] += mix.compute_rate(key, epoch)  # type: ignore[assignment]
    text = ", ".join(f"{name} {float(rate / rates.total()):.1%}" for name, rate in rates.items())
    if mix.languages:
        shares = mix.languages.compute_shares(epoch).items()
        text += f"; now {', '.join(f'{lang} {share:.0%}' for lang, share in shares)}"
    return text


def format_translation_command(
    cfg: Any, data: DataDirectory, direction: Direction, checkpoint: Path, *, reads_raw_text: bool
) -> str:
    """``aggmtl translate`` on a dev sentence if ``reads_raw_text``, or else fairseq-generate."""
    arguments = vars(cfg.model)  # a copy of all the command's arguments
    if not reads_raw_text:
        command = [_locate_program("fairseq-generate"), arguments["data"]]
        command += _format_flags(arguments, ("user_dir", "task", "ja_dict", *_ENCODING_ARGUMENTS))
        command += ["-s", direction.source, "-t", direction.target, "--path", str(checkpoint)]
        if not cfg.dataset.disable_validation:
            command += ["--gen-subset", cfg.dataset.valid_subset.split(",")[0]]
        return shlex.join(command)
    model = checkpoint if cfg.checkpoint.checkpoint_suffix else checkpoint.parent
    command = [_locate_program("aggmtl"), "translate", str(model)]
    command += ["--from", direction.source, "--to", direction.target]
    command += _format_flags(arguments, ["ja_dict"])
    sample = _find_sample_sentence(_list_dev_corpora(cfg, data), direction.source)
    return (f"echo {shlex.quote(sample)} | " if sample else "") + shlex.join(command)


def _list_dev_corpora(cfg: Any, data: DataDirectory) -> list[Corpus]:
    names = [] if cfg.dataset.disable_validation else cfg.dataset.valid_subset.split(",")
    return [corpus for name in names for corpus in data.select_corpora(name)]


def _describe_corpora(corpora: Iterable[Corpus]) -> str:
    return ", ".join(f"{corpus.name} ({corpus.record.lines:,} lines)" for corpus in corpora)


def _describe_device(trainer: Any) -> str:
    if trainer.cuda:
        name = torch.cuda.get_device_name(trainer.device)
    else:
        thread_count = torch.get_num_threads()
        name = f"CPU with {thread_count} thread{'s' * (thread_count > 1)}"
    rank_count = trainer.data_parallel_world_size
    return f"{rank_count} processes, each on one {name}" if rank_count > 1 else name


def _format_flags(arguments: dict[str, Any], names: Iterable[str]) -> list[str]:
    given = (name for name in names if arguments.get(name))
    return [word for name in given for word in (format_flag(name), str(arguments[name]))]


def _locate_program(name: str) -> str:
    """The bare name if PATH finds this environment's program, or else its path."""
    path = Path(sys.executable).with_name(name)
    found = shutil.which(name)
    return name if not path.exists() or (found and path.samefile(found)) else str(path)


def _find_sample_sentence(corpora: Iterable[Corpus], lang: str) -> str | None:
    """A short one, in which ``echo`` would interpret nothing."""
    for corpus in corpora:
        for line in corpus.read_raw_lines(lang) or ():
            is_plain = line.isprintable() and line[:1].isalpha() and not set(line) & set("\\'")
            if is_plain and len(line) <= _MAX_SAMPLE_CHARACTERS:
                return line
    return None
