"""The trained models of the decoding benchmark, and stock models with the very same weights."""

import copy
import itertools
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from benchmarks.bench import Bench, run_command
from benchmarks.versions import Version
from fairseq_aggmtl.alignment.lexical_table import learn_lexical_table
from fairseq_aggmtl.alignment.lexicon import learn_lexicon
from fairseq_aggmtl.compat.quiet_import import import_fairseq
from fairseq_aggmtl.inference.quantization import save_spec
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.storage.data import read_data_directory
from fairseq_aggmtl.storage.run import LAST, ModelMetadata, Progress
from fairseq_aggmtl_hook import allow_namespace

DIRECTIONS = (Direction("ja", "en"), Direction("en", "ja"))
ENSEMBLE_SIZE = 5
TRAINING_UPDATES, SAVE_INTERVAL = 2250, 150


@dataclass(frozen=True)
class Models:
    data: Path
    directory: Path

    @property
    def checkpoints(self) -> list[Path]:
        """The newest first."""
        return [self.directory / f"{number}.pt" for number in range(ENSEMBLE_SIZE)]

    @property
    def export(self) -> Path:
        return self.directory / "int8"

    def get_stock_export(self, target: str, *, is_joint: bool) -> Path:
        """An export's model for one direction is a stock one with that target's dictionary."""
        return self.directory / f"joint-{target}" if is_joint else self.export / f"to-{target}"


def prepare_models(bench: Bench, corpus: str) -> Models:
    """From the run in WORK/CORPUS-run, which is trained if it is missing."""
    import_fairseq()
    from fairseq_aggmtl.inference.export import export

    run, out = bench.work / f"{corpus}-run", bench.work / f"{corpus}-decoding"
    if not (run / LAST).exists():
        command = Version().build_training_command(bench.prepare_data(corpus), "tiny", "none")
        length = ["--max-update", TRAINING_UPDATES, "--save-interval-updates", SAVE_INTERVAL]
        partial = bench.work / f"{run.name}-partial"
        run_command([*command, *length, "--disable-validation", "--save-dir", partial])
        partial.rename(run)
    task_state = _read_state(run / LAST)["task_state"]
    data = Path(Progress.from_state(task_state).data_directory or bench.prepare_data(corpus))
    if out.exists():
        return Models(data, out)

    models = Models(data, bench.create_empty_directory(f"{out.name}-partial"))
    tables = ModelMetadata.from_state(task_state).lexical_tables or _learn_tables(data)
    saved = sorted(run.glob("checkpoint_*_*[0-9].pt"), key=lambda p: -int(p.stem.split("_")[2]))
    # A run with too few checkpoints repeats them, which costs an ensemble as much.
    for path, copy_path in zip(itertools.cycle(saved or [run / LAST]), models.checkpoints):
        state = _read_state(path)
        state["cfg"]["model"].full_vocabulary = False
        state["task_state"]["lexical_tables"] = tables
        torch.save(state, copy_path)
    export(models.checkpoints[0], models.export, quantization="int8")
    for _, target in DIRECTIONS:
        _export_joint_model(models, target)
    return Models(data, models.directory.rename(out))


def _read_state(path: Path) -> dict[str, Any]:
    with allow_namespace():
        return torch.load(path, weights_only=True)


def _learn_tables(data: Path) -> dict[str, bytes]:
    """For a run of a version that stored none."""
    directory = read_data_directory(data)
    corpus, size = directory.get_corpus("train"), len(directory.tokenizer.symbols)
    pairs = {str(d): (corpus.get_stream(d.source), corpus.get_stream(d.target)) for d in DIRECTIONS}
    lexicon = learn_lexicon([pairs["ja-en"]], size)
    return {
        name: learn_lexical_table([pair], lexicon, size).to_bytes() for name, pair in pairs.items()
    }


def _export_joint_model(models: Models, target: str) -> None:
    """An output layer over both languages. A bias stands in for training it to avoid the other."""
    from fairseq_aggmtl.inference.checkpoints import CheckpointBackend
    from fairseq_aggmtl.inference.export import build_spec

    backend = CheckpointBackend(models.checkpoints[:1], None, "cpu")
    tokenizer = backend.metadata.tokenizer
    spec = build_spec(backend.models[0], tokenizer, list(range(len(tokenizer.symbols))))
    spec.decoder.projection.bias = np.full(len(tokenizer.symbols), -30, np.float32)
    spec.decoder.projection.bias[tokenizer.target_vocabularies[target]] = 0
    save_spec(spec, models.get_stock_export(target, is_joint=True), "int8")


def build_stock_model(model: Any, target_ids: Sequence[int]) -> Any:
    """fairseq's own Transformer, with a target dictionary of ``target_ids`` alone."""
    from fairseq.data import Dictionary
    from fairseq.models.transformer import TransformerModel

    args, dictionary = copy.deepcopy(model.args), Dictionary()
    args.share_all_embeddings, args.share_decoder_input_output_embed = False, True
    for index in target_ids[len(dictionary) :]:
        dictionary.add_symbol(str(index))
    task = SimpleNamespace(source_dictionary=model.encoder.dictionary, target_dictionary=dictionary)
    stock, weights = TransformerModel.build_model(args, task), model.state_dict()
    for name in ("decoder.embed_tokens.weight", "decoder.output_projection.weight"):
        weights[name] = weights[name][list(target_ids)]
    stock.load_state_dict(weights)
    return stock.eval()


def convert_for_baseline(bench: Bench, corpus: str, models: Models, baseline: Version) -> Models:
    """An earlier version cannot read today's checkpoints, so one of its own gets the weights."""
    data = baseline.prepare_data(bench, corpus)
    converted = Models(data, bench.work / f"{corpus}-decoding-{baseline.name}")
    if converted.directory.exists():
        return converted
    run = bench.create_empty_directory(f"{converted.directory.name}-partial")
    command = baseline.build_training_command(data, "tiny", "none")
    run_command(
        [*command, "--max-update", 1, "--disable-validation", "--save-dir", run], baseline.env
    )
    state, trained = _read_state(run / LAST), _read_state(models.checkpoints[0])
    rows, trained_rows = _index_embeddings(state), _index_embeddings(trained)
    shared = sorted(rows.keys() & trained_rows.keys())
    for name, weight in trained["model"].items():
        if name.endswith(("embed_tokens.weight", "output_projection.weight")):
            selected = weight[[trained_rows[symbol] for symbol in shared]]
            state["model"][name][[rows[symbol] for symbol in shared]] = selected
        else:
            state["model"][name] = weight
    torch.save(state, run / converted.checkpoints[0].name)
    shutil.move(run, converted.directory)
    return converted


def _index_embeddings(state: dict[str, Any]) -> dict[str, int]:
    """The row of each symbol and each tag."""
    metadata = ModelMetadata.from_state(state["task_state"])
    symbols, slots = metadata.tokenizer.symbols, metadata.record.tags["slots"]
    rows = {symbol: index for index, symbol in enumerate(symbols)}
    return rows | {tag: len(symbols) + slot for tag, slot in slots.items()}
