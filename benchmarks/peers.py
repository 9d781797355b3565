"""Training speed of Sockeye 3 and Eole, tuned, at tiny's size on the same tagged files."""

import functools
import json
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import harmonic_mean

from benchmarks.bench import TUNED_ALLOCATOR, Bench, run_command
from benchmarks.stock import TINY

UPDATES, REPORT_EVERY = 50, 10
PEER_PYTHON = "peers/bin/python"  # in the work directory, from install_peers.sh


def is_installed(bench: Bench) -> bool:
    return (bench.work / PEER_PYTHON).exists()


def measure_sockeye(bench: Bench, text: Path, batch_tokens: int) -> dict[str, float]:
    """Its own tokens a second count padded source tokens, so we convert its sentences a second."""
    directory = bench.create_empty_directory("sockeye")
    command = [
        bench.work / PEER_PYTHON,
        "-m",
        "sockeye.train",
        "--use-cpu",
        "--output",
        directory / "model",
    ]
    command += ["-s", text / "train.src", "-t", text / "train.tgt", "--shared-vocab"]
    command += ["-vs", text / "test.src", "-vt", text / "test.tgt", "--decode-and-evaluate", 0]
    command += ["--num-layers", TINY.layers, "--transformer-model-size", TINY.embed_dim]
    command += ["--num-embed", TINY.embed_dim, "--transformer-attention-heads", TINY.heads]
    command += ["--transformer-feed-forward-num-hidden", 4 * TINY.embed_dim, "--bucket-width", 2]
    command += [f"--transformer-dropout-{part}=0" for part in ("attention", "act", "prepost")]
    command += ["--batch-type", "word", "--batch-size", batch_tokens, "--max-updates", 101]
    output = run_command(command, TUNED_ALLOCATOR).output
    sentences_a_second = harmonic_mean(map(float, re.findall(r"\ts/sec=([\d.]+)", output)))
    lengths = [len(line.split()) + 1 for line in (text / "train.tgt").read_text().split("\n")[:-1]]
    return {"speed": sentences_a_second * sum(lengths) / len(lengths)}


def measure_eole(
    bench: Bench, text: Path, batch_tokens: int, compute_dtype: str
) -> dict[str, float]:
    directory = bench.create_empty_directory("eole")
    counts = Counter((text / "train.src").read_text().split())
    (directory / "vocab").write_text("".join(f"{word}\t{n}\n" for word, n in counts.most_common()))
    config = {
        "src_vocab": str(directory / "vocab"),
        "share_vocab": True,
        "report_every": REPORT_EVERY,
        "data": {
            "train": {"path_src": str(text / "train.src"), "path_tgt": str(text / "train.tgt")}
        },
        "model": {
            "architecture": "transformer",
            "layers": TINY.layers,
            "hidden_size": TINY.embed_dim,
            "heads": TINY.heads,
            "transformer_ff": 4 * TINY.embed_dim,
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {"word_vec_size": TINY.embed_dim},
        },
        "training": {
            "model_path": str(directory / "model"),
            "train_steps": UPDATES,
            "batch_type": "tokens",
            "batch_size": batch_tokens,
            "bucket_size": 65_536,
            "num_workers": 0,
            "optim": "adam",
            "learning_rate": 0.001,
            "label_smoothing": 0.1,
            "dropout": [0],
            "attention_dropout": [0],
            "self_attn_backend": "pytorch",
            "compute_dtype": compute_dtype,
        },
    }
    (directory / "config.yaml").write_text(json.dumps(config))
    command = [
        bench.work / PEER_PYTHON,
        "-m",
        "eole.bin.main",
        "train",
        "-config",
        directory / "config.yaml",
    ]
    output = run_command(command, TUNED_ALLOCATOR).output
    return {"speed": harmonic_mean(map(float, re.findall(r"/\s*(\d+) tok/s", output)[1:]))}


# By name and precision. Sockeye trains in bfloat16 only on a GPU.
PEERS: dict[tuple[str, str], Callable[[Bench, Path, int], dict[str, float]]] = {
    ("Sockeye", "float32"): measure_sockeye,
    ("Eole", "float32"): functools.partial(measure_eole, compute_dtype="fp32"),
    ("Eole", "bfloat16"): functools.partial(measure_eole, compute_dtype="bf16"),
}
