"""The baseline: stock fairseq on tagged, concatenated files, with none of our code."""

import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.bench import Bench, Command
from fairseq_aggmtl.storage.data import read_data_directory
from fairseq_aggmtl.storage.streams import TokenStream, write_stream
from fairseq_aggmtl.tokenization.tokenizer import SPECIAL_SYMBOLS, parse_dictionary_symbols
from fairseq_aggmtl.transforms.ragged import prepend_ids

DIRECTIONS = (("ja", "en"), ("en", "ja"))
TAGGED_LINE_COUNT = 65_536  # more than a timed run reads; the peers load it all at start-up
# fairseq's --bf16 also selects a TPU, so this sets the option alone, as a Hydra config can.
_TRAIN_IN_BFLOAT16 = """
from fairseq_cli import train
args = train.options.parse_args_and_arch(train.options.get_training_parser())
args.bf16 = True
train.main(train.convert_namespace_to_omegaconf(args))
"""


class Size(NamedTuple):
    layers: int
    embed_dim: int
    heads: int


TINY = Size(layers=2, embed_dim=128, heads=4)
SIZES = {"tiny": TINY, "small": Size(3, 256, 4), "base": Size(6, 512, 8)}


def write_dictionary(directory: Path, sides: Sequence[str], symbols: Sequence[str]) -> None:
    for side in sides:
        text = "".join(f"{symbol} 1\n" for symbol in symbols[len(SPECIAL_SYMBOLS) :])
        (directory / f"dict.{side}.txt").write_text(text, encoding="utf-8")


def binarize_data(bench: Bench, data: Path) -> Path:
    """Both directions end to end, each source tagged with its target, in the same subwords as ours.

    The splits are train, valid, test (dev into English) and test1 (dev into Japanese).
    """
    out = bench.work / f"{data.name}-stock"
    if out.exists():
        return out
    directory, partial = read_data_directory(data), bench.create_empty_directory("partial")
    symbols = [*directory.tokenizer.symbols, "<2en>", "<2ja>"]
    write_dictionary(partial, ("src", "tgt"), symbols)
    splits = {
        "train": DIRECTIONS,
        "valid": DIRECTIONS,
        "test": DIRECTIONS[:1],
        "test1": DIRECTIONS[1:],
    }
    for split, directions in splits.items():
        corpus = directory.get_corpus("train" if split == "train" else "dev")
        rows = {
            lang: corpus.get_stream(lang).read_rows(np.arange(corpus.record.lines))
            for lang in ("ja", "en")
        }
        sources = [prepend_ids(rows[a], [symbols.index(f"<2{b}>")]) for a, b in directions]
        write_stream(partial / f"{split}.src-tgt.src", sources, len(symbols))
        write_stream(
            partial / f"{split}.src-tgt.tgt", [rows[b] for _, b in directions], len(symbols)
        )
    return partial.rename(out)


def write_tagged_files(bench: Bench, data: Path) -> Path:
    """A shuffled sample of the same as text, for other toolkits: {train,test}.{src,tgt}."""
    out = bench.work / f"{data.name}-tagged"
    if out.exists():
        return out
    binary, partial = binarize_data(bench, data), bench.create_empty_directory("partial")
    symbols = [*SPECIAL_SYMBOLS, *parse_dictionary_symbols((binary / "dict.src.txt").read_text())]
    for split, side in itertools.product(("train", "test"), ("src", "tgt")):
        stream = TokenStream(binary / f"{split}.src-tgt.{side}")
        indices = np.random.default_rng(0).permutation(len(stream))[:TAGGED_LINE_COUNT].tolist()
        lines = (" ".join(symbols[i] for i in stream.get_sentence(n)[:-1]) for n in indices)
        (partial / f"{split}.{side}").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return partial.rename(out)


def build_architecture_flags(size: Size) -> list[object]:
    flags: list[object] = ["--arch", "transformer", "--share-all-embeddings", "--dropout", 0]
    for side in ("encoder", "decoder"):
        flags += [f"--{side}-normalize-before", f"--{side}-layers", size.layers]
        flags += [
            f"--{side}-embed-dim",
            size.embed_dim,
            f"--{side}-ffn-embed-dim",
            4 * size.embed_dim,
        ]
        flags += [f"--{side}-attention-heads", size.heads]
    return flags


def build_training_command(
    data: Path,
    size: Size,
    *,
    rate: float,
    updates: int,
    max_tokens: int,
    precision: str = "float32",
) -> Command:
    program = {
        "float32": ["fairseq-train"],
        "float16": ["fairseq-train", "--fp16"],
        "bfloat16": [sys.executable, "-c", _TRAIN_IN_BFLOAT16],
    }[precision]
    return (
        [*program, data, "--task", "translation", *build_architecture_flags(size)]
        + ["--criterion", "label_smoothed_cross_entropy", "--label-smoothing", 0.1]
        + ["--optimizer", "adam", "--adam-betas", "(0.9, 0.98)", "--clip-norm", 1, "--lr", rate]
        + ["--lr-scheduler", "polynomial_decay", "--warmup-updates", updates // 10]
        + ["--total-num-update", updates, "--max-update", updates, "--max-tokens", max_tokens]
        + ["--num-workers", 0, "--no-epoch-checkpoints", "--log-format", "json"]
    )


def parse_hypotheses(output: str, kind: str) -> list[str]:
    """The ``H`` or ``D`` lines of fairseq-generate, in the corpus's order."""
    rows = [line[2:].split("\t") for line in output.split("\n") if line.startswith(f"{kind}-")]
    return [row[2] for row in sorted(rows, key=lambda row: int(row[0]))]
