"""Loading checkpoints with no data directory, and decoding with them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from fairseq import checkpoint_utils
from fairseq.dataclass.utils import merge_with_parent

from fairseq_aggmtl.compat import loading
from fairseq_aggmtl.inference.backend import PairBatch, Parallelism, SourceBatch
from fairseq_aggmtl.models.padded import pad_rows
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.search.forced_decoding import PairScorer
from fairseq_aggmtl.search.repetition import create_loop_check
from fairseq_aggmtl.search.settings import DecodingConfig, Hypothesis
from fairseq_aggmtl.search.shortlist import Shortlist, load_lexical_table
from fairseq_aggmtl.storage.run import ModelMetadata
from fairseq_aggmtl.storage.stock_project import Model, StockProject, describe_model
from fairseq_aggmtl.tasks.config import MultitaskConfig
from fairseq_aggmtl.tasks.datasets import build_ragged_array
from fairseq_aggmtl.tasks.decoding import DecodingTask
from fairseq_aggmtl.utils.errors import UserError

_BATCH_TOKENS = {"cpu": 16_000, "cuda": 200_000}
_MAX_WORKERS = 4  # more would wait for the interpreter lock


class Ensemble(NamedTuple):
    cfg: Any  # fairseq's config, of the first checkpoint
    task: DecodingTask
    models: list[Any]


def load_metadata(
    path: Path, ja_dict: str | None = None, project: StockProject | None = None
) -> ModelMetadata:
    return (project or StockProject()).complete_metadata(_describe_model(path, ja_dict), ja_dict)


def _describe_model(path: Path, ja_dict: str | None) -> Model:
    return describe_model(loading.read_checkpoint(path, mmap=True)["task_state"], ja_dict)


def load_ensemble(
    paths: Sequence[Path],
    ja_dict: str | None,
    overrides: Mapping[str, Any] | None = None,
    project: StockProject | None = None,
) -> Ensemble:
    """With ``overrides``, as in fairseq, the task takes its flags from the checkpoint's config."""
    descriptions = [_describe_model(path, ja_dict) for path in paths]
    data = (project or StockProject()).open_directory(descriptions, ja_dict)
    task, models = None, []
    for path in paths:
        state = loading.load_checkpoint(path, overrides)
        if task is None:
            cfg, task_config = state["cfg"], MultitaskConfig()
            if overrides is not None:
                task_config = merge_with_parent(task_config, cfg.task, remove_missing=True)
            task = DecodingTask(task_config, data)
        with torch.random.fork_rng([]):  # building a model draws from the caller's generator
            models += checkpoint_utils.load_model_ensemble([str(path)], task=task, state=state)[0]
    assert task
    task.members[0] = replace(task.members[0], tokenizer=task.tokenizer)  # with the user's options
    return Ensemble(cfg, task, models)


class CheckpointBackend:
    has_per_sentence_limits = True

    def __init__(
        self,
        paths: Sequence[Path],
        ja_dict: str | None,
        device: str | None,
        project: StockProject | None = None,
    ) -> None:
        self._device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        if self._device.type == "cuda" and not torch.cuda.is_available():
            raise UserError("there is no GPU that torch can use; remove --device")
        _, self._task, models = load_ensemble(paths, ja_dict, project=project)
        self.models = [model.to(self._device).eval() for model in models]
        self.members: Sequence[ModelMetadata] = self._task.members
        self.metadata = self.members[0]
        self.positions = self._task.length_limits.positions
        self.batch_tokens = _BATCH_TOKENS[self._device.type]
        self.parallelism: Parallelism = "processes" if self._device.type == "cpu" else None
        self._shortlists: dict[tuple[Direction, bool], Shortlist | None] = {}

    def check_config(self, config: DecodingConfig) -> None:
        pass

    def search_batches(
        self,
        batches: Sequence[SourceBatch],
        tags: Sequence[Sequence[int]],
        direction: Direction,
        config: DecodingConfig,
    ) -> list[list[list[Hypothesis]]]:
        generator = self._task.create_tagged_generator(self.models, tags, direction.target, config)
        is_cpu_beam = self._device.type == "cpu" and generator.is_fast and not config.samples
        if batches and is_cpu_beam and config.approximate:
            generator.set_shortlist(self._get_shortlist(direction, config.fast))

        def search_batch(batch: SourceBatch) -> list[list[Hypothesis]]:
            source = pad_rows(build_ragged_array(batch.sources), left=True)
            has_loop = create_loop_check(batch.sources, config, self.metadata.tokenizer.symbols)
            return generator.search(source, batch.max_lengths, has_loop)

        if is_cpu_beam:  # the longest batches start first, so that the threads finish together
            return map_in_threads(search_batch, batches[::-1])[::-1]
        with _seed_generator(self._device, config.seed):  # for fairseq's sampler
            return list(map(search_batch, batches))

    def score_batches(
        self, batches: Sequence[PairBatch], tags: Sequence[Sequence[int]], direction: Direction
    ) -> list[list[float]]:
        return score_with_models(self.models, batches, tags, direction)

    def _get_shortlist(self, direction: Direction, fast: bool) -> Shortlist | None:
        if (direction, fast) not in self._shortlists:
            table = load_lexical_table(self.members, direction)
            self._shortlists[direction, fast] = table and Shortlist(
                table, self.metadata.tokenizer, direction.target, fast
            )
        return self._shortlists[direction, fast]


def score_with_models(
    models: Sequence[Any],
    batches: Sequence[PairBatch],
    tags: Sequence[Sequence[int]],
    direction: Direction,
) -> list[list[float]]:
    scorer = PairScorer(models, tags, direction.target)

    def score_batch(batch: PairBatch) -> list[float]:
        return scorer.score_batch(*map(build_ragged_array, batch))

    is_cuda = next(models[0].parameters()).is_cuda
    return list(map(score_batch, batches)) if is_cuda else map_in_threads(score_batch, batches)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Divides torch's threads among the items. A search's operators are too small to share."""
    thread_count = torch.get_num_threads()
    worker_count = min(thread_count, len(items), _MAX_WORKERS)
    if worker_count < 2:
        return list(map(function, items))

    def initialize_worker() -> None:
        torch.get_num_threads()  # a thread's first call would otherwise undo the next line later
        torch.set_num_threads(thread_count // worker_count)

    try:
        with ThreadPoolExecutor(worker_count, initializer=initialize_worker) as executor:
            return list(executor.map(function, items))
    finally:
        torch.set_num_threads(thread_count)  # it is also the default of threads that start later


@contextmanager
def _seed_generator(device: torch.device, seed: int) -> Iterator[None]:
    """Seeds the default generator of ``device``, and then restores the caller's state."""
    generator = torch.default_generator
    if device.type == "cuda":
        index = torch.cuda.current_device() if device.index is None else device.index
        generator = torch.cuda.default_generators[index]
    state = generator.get_state()
    generator.manual_seed(seed)
    try:
        yield
    finally:
        generator.set_state(state)
