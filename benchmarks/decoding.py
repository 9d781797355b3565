"""Raw text to raw text, against CTranslate2, fairseq and an earlier version's augment.

Every system has the weights of WORK/CORPUS-run, a trained `tiny` run or a link to one. A peer gets
our tokenizer and length limit, one worker for each core, and the batch size that is best on
training sentences. Ours also does all of its text processing. Models are loaded beforehand.

Our time is the median of three runs. A peer's is the shorter of two, which is at most the median
that a third run would give.
"""

import functools
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import batched, chain, islice
from pathlib import Path
from statistics import mean, median_low
from typing import Any

import ctranslate2
import numpy as np
import torch

from benchmarks.bench import Bench, print_table, run_command
from benchmarks.decoding_models import (
    DIRECTIONS,
    Models,
    build_stock_model,
    convert_for_baseline,
    prepare_models,
)
from benchmarks.versions import Version, build_parser, find_baseline
from fairseq_aggmtl import Translator, score
from fairseq_aggmtl.compat.allocator import keep_freed_memory
from fairseq_aggmtl.evaluation.loops import has_loop
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.tags import TAG_SYMBOLS
from fairseq_aggmtl.readers.text_files import read_lines
from fairseq_aggmtl.search.directions import encode_member_tags
from fairseq_aggmtl.search.settings import DecodingConfig
from fairseq_aggmtl.search.shortlist import Shortlist, load_lexical_table
from fairseq_aggmtl.storage.run import ModelMetadata
from fairseq_aggmtl.utils.atomic import write_text

PARTS = ("single", "ensemble", "augment")
SENTENCES = {"tatoeba-en": 1000, "kftt": 500}  # in each direction, as are the next two
ENSEMBLE_SENTENCES = 100
TUNING_SENTENCES, ENSEMBLE_TUNING_SENTENCES = 96, 8
AUGMENT_CORPUS, AUGMENT_LINES = "tatoeba-en", 8000
RUN_COUNT, PEER_RUN_COUNT = 3, 2
ENSEMBLE_BEAM = 30
BATCH_SIZES, ENSEMBLE_BATCH_SIZES = (4, 8, 16), (2, 4)
CORES = torch.get_num_threads()
REFERENCE = "checkpoint, --no-approximation (the reference search)"

type Translate = Callable[[Sequence[str], Direction], list[str]]
type Sample = Mapping[str, Sequence[str]]  # parallel lines, by language
type Result = dict[str, Any]


def read_sample(bench: Bench, corpus: str, split: str, count: int) -> Sample:
    """Evenly spaced among the first lines."""
    sample = {}
    for lang in DIRECTIONS[0]:
        lines = list(islice(read_lines(bench.corpora / corpus / f"{split}.{lang}.xz"), 50_000))
        sample[lang] = [lines[i] for i in np.linspace(0, len(lines) - 1, count, dtype=int)]
    return sample


def time_translation(translate: Translate, sample: Sample) -> tuple[float, list[list[str]]]:
    start = time.perf_counter()
    outputs = [translate(sample[each.source], each) for each in DIRECTIONS]
    return time.perf_counter() - start, outputs


def warm_up(translate: Translate, sample: Sample) -> None:
    time_translation(translate, {lang: lines[:1] for lang, lines in sample.items()})


def measure_system(translate: Translate, sample: Sample, run_count: int) -> Result:
    seconds, (outputs, *_) = zip(
        *(time_translation(translate, sample) for _ in range(run_count)), strict=True
    )
    by_direction = list(zip(DIRECTIONS, outputs, strict=True))
    return {
        "speed": sum(map(len, outputs)) / median_low(seconds),
        "bleu": mean(score(lines, sample[d.target], d.target).bleu for d, lines in by_direction),
        "loops": mean(mean(map(has_loop, lines, sample[d.source])) for d, lines in by_direction),
    }


def measure_peer(
    build: Callable[[int], Translate],
    batch_sizes: Sequence[int],
    sample: Sample,
    tuning_sample: Sample,
) -> Result:
    """``build`` takes the batch size."""
    peers = {size: build(size) for size in batch_sizes}
    for peer in peers.values():
        warm_up(peer, tuning_sample)
    best = min(peers, key=lambda size: time_translation(peers[size], tuning_sample)[0])
    return measure_system(peers[best], sample, PEER_RUN_COUNT) | {"settings": f"batches of {best}"}


def build_peer(
    metadata: ModelMetadata,
    batch_size: int,
    search: Callable[[list[list[list[int]]], list[int], Direction], list[list[int]]],
) -> Translate:
    """``search`` takes batches of tagged ids and their length limits, and returns ids in order."""

    def translate(lines: Sequence[str], direction: Direction) -> list[str]:
        tokenizer, (tags,) = metadata.tokenizer, encode_member_tags([metadata], direction)
        sources = [tokenizer.encode(line, direction.source) for line in lines]
        order = sorted(range(len(lines)), key=lambda index: -len(sources[index]))
        groups = list(batched(order, batch_size))
        outputs = search(
            [[tags + sources[index] for index in group] for group in groups],
            [DecodingConfig().get_max_length(len(sources[group[0]])) for group in groups],
            direction,
        )
        by_index = dict(zip(order, outputs, strict=True))
        return [tokenizer.decode(by_index[i], direction.target) for i in range(len(lines))]

    return translate


def build_ctranslate2(
    models: Models, batch_size: int, *, is_joint: bool, use_vmap: bool = False
) -> Translate:
    metadata = Translator.load(models.export).metadata
    symbols = [*metadata.tokenizer.symbols, *TAG_SYMBOLS]
    ids = {symbol: index for index, symbol in enumerate(symbols)}
    translators = {
        target: ctranslate2.Translator(
            str(models.get_stock_export(target, is_joint=is_joint)),
            inter_threads=CORES,
            intra_threads=1,
        )
        for _, target in DIRECTIONS
    }

    def search(batches: list[Any], limits: list[int], direction: Direction) -> list[list[int]]:
        pending = [
            translators[direction.target].translate_batch(
                [[symbols[index] for index in source] for source in batch],
                beam_size=DecodingConfig.beam,
                max_decoding_length=limit,
                use_vmap=use_vmap,
                asynchronous=True,
            )
            for batch, limit in zip(batches, limits, strict=True)
        ]
        return [[ids[s] for s in each.result().hypotheses[0]] for each in chain(*pending)]

    return build_peer(metadata, batch_size, search)


def build_fairseq(models: Models, batch_size: int) -> Translate:
    """Each direction has models with its own target dictionary. Workers stand in for shards."""
    from fairseq.sequence_generator import SequenceGenerator

    from fairseq_aggmtl.inference.checkpoints import map_in_threads
    from fairseq_aggmtl.models.padded import pad_rows
    from fairseq_aggmtl.tasks.datasets import build_ragged_array

    metadata, ensembles = load_stock_ensembles(models)

    def search(batches: list[Any], limits: list[int], direction: Direction) -> list[list[int]]:
        ensemble = ensembles[direction.target]
        ids = metadata.tokenizer.target_vocabularies[direction.target]

        def search_batch(number: int) -> list[list[int]]:
            rows = build_ragged_array(batches[number])
            inputs = {"src_tokens": pad_rows(rows, left=True), "src_lengths": torch.tensor(rows[1])}
            generator = SequenceGenerator(
                ensemble, ensemble[0].decoder.dictionary, ENSEMBLE_BEAM, max_len_b=limits[number]
            )
            results = generator.generate(ensemble, {"net_input": inputs})
            return [[ids[index] for index in best["tokens"].tolist()] for best, *_ in results]

        return list(chain(*map_in_threads(search_batch, range(len(batches)))))

    return build_peer(metadata, batch_size, search)


@functools.lru_cache(1)
def load_stock_ensembles(models: Models) -> tuple[ModelMetadata, dict[str, list[Any]]]:
    from fairseq_aggmtl.inference.checkpoints import CheckpointBackend

    backend = CheckpointBackend(models.checkpoints, None, "cpu")
    vocabularies = backend.metadata.tokenizer.target_vocabularies
    ensembles = {
        target: [build_stock_model(model, vocabularies[target]) for model in backend.models]
        for _, target in DIRECTIONS
    }
    for model in chain(*ensembles.values()):  # as fairseq-generate does
        model.make_generation_fast_(beamable_mm_beam_size=ENSEMBLE_BEAM, need_attn=False)
    return backend.metadata, ensembles


def measure_ours(
    paths: Sequence[Path], sample: Sample, tuning_sample: Sample, **settings: Any
) -> Result:
    translator = Translator.load(paths, device="cpu")

    def translate(lines: Sequence[str], direction: Direction) -> list[str]:
        return translator.translate(lines, to=direction.target, source=direction.source, **settings)

    warm_up(translate, tuning_sample)
    return measure_system(translate, sample, RUN_COUNT)


def measure_recall(checkpoint: Path, sample: Sample) -> list[float]:
    """The share of the reference search's outputs that each shortlist holds: default, then fast."""
    from fairseq_aggmtl.tasks.datasets import build_ragged_array

    is_held: dict[bool, list[bool]] = {False: [], True: []}
    for direction in DIRECTIONS:
        decoder = Translator.load(checkpoint, device="cpu").get_decoder(*direction)
        sources = [
            decoder.tokenizer.encode(line, direction.source) for line in sample[direction.source]
        ]
        outputs = decoder.search(sources, DecodingConfig(approximate=False))
        table = load_lexical_table([decoder.metadata], direction)
        assert table
        rows = build_ragged_array(sources)
        for fast, results in is_held.items():
            shortlist = Shortlist(table, decoder.tokenizer, direction.target, fast)
            shared_ids = set(shortlist.shared_ids.tolist())
            for own_ids, (best,) in zip(shortlist.select_sentence_ids(rows), outputs, strict=True):
                results.append(set(best.ids) - shared_ids <= set(own_ids.tolist()))
    return [mean(results) for results in is_held.values()]


def print_systems(
    bench: Bench, title: str, systems: Mapping[str, Callable[[], Result]], peers: Mapping[str, str]
) -> None:
    """``peers`` names the system for each column of ratios.

    BLEU is compared with the reference search, or without one with the first peer.
    """
    results = {name: bench.measure_once(f"{title}, {name}", call) for name, call in systems.items()}
    reference_bleu = results.get(REFERENCE, results[next(iter(peers.values()))])["bleu"]
    print_table(
        title,
        ["system", "sentences/s", *peers, "BLEU", "BLEU change", "loops"],
        [
            [
                f"{name} ({result['settings']})" if "settings" in result else name,
                f"{result['speed']:,.1f}",
                *(f"{result['speed'] / results[peer]['speed']:.1f}x" for peer in peers.values()),
                f"{result['bleu']:.2f}",
                f"{result['bleu'] - reference_bleu:+.2f}",
                f"{result['loops']:.1%}",
            ]
            for name, result in results.items()
        ],
    )


def compare_single_models(bench: Bench, corpus: str, models: Models) -> None:
    sample = read_sample(bench, corpus, "dev", SENTENCES[corpus])
    samples = sample, read_sample(bench, corpus, "train", TUNING_SENTENCES)

    def peer(**options: bool) -> Callable[[], Result]:
        build = functools.partial(build_ctranslate2, models, **options)
        return functools.partial(measure_peer, build, BATCH_SIZES, *samples)

    def ours(path: Path, **settings: Any) -> Callable[[], Result]:
        return functools.partial(measure_ours, [path], *samples, **settings)

    joint, separate = (f"CTranslate2 int8, {kind}" for kind in ("joint", "target dictionary"))
    checkpoint = models.checkpoints[0]
    systems = {
        joint: peer(is_joint=True),
        separate: peer(is_joint=False),
        "CTranslate2 int8, our vocabulary map": peer(is_joint=False, use_vmap=True),
        REFERENCE: ours(checkpoint, approximate=False),
        "checkpoint": ours(checkpoint),
        "checkpoint, --fast": ours(checkpoint, fast=True),
        "int8 export": ours(models.export),
        "int8 export, --fast": ours(models.export, fast=True),
    }
    title = f"{corpus}, beam 5 (3 with --fast), {2 * SENTENCES[corpus]:,} dev sentences"
    print_systems(bench, title, systems, {"over joint": joint, "over target dictionary": separate})
    recall = bench.measure_once(f"{title}, recall", lambda: measure_recall(checkpoint, sample))
    print(
        "\nThe shortlist holds {:.1%} of the reference outputs; {:.1%} with --fast.".format(*recall)
    )


def compare_ensembles(bench: Bench, corpus: str, models: Models) -> None:
    samples = (
        read_sample(bench, corpus, "dev", ENSEMBLE_SENTENCES),
        read_sample(bench, corpus, "train", ENSEMBLE_TUNING_SENTENCES),
    )
    build, peer = functools.partial(build_fairseq, models), "fairseq, tuned"
    systems: dict[str, Callable[[], Result]] = {
        peer: functools.partial(measure_peer, build, ENSEMBLE_BATCH_SIZES, *samples),
        "checkpoints": lambda: measure_ours(models.checkpoints, *samples, beam=ENSEMBLE_BEAM),
    }
    title = f"{corpus}, five models at beam {ENSEMBLE_BEAM}, {2 * ENSEMBLE_SENTENCES} dev sentences"
    print_systems(bench, title, systems, {"over fairseq": peer})


def compare_augment(bench: Bench, models: Models, baselines: Sequence[Version]) -> None:
    mono = bench.work / "augment.ja"
    lines = read_sample(bench, AUGMENT_CORPUS, "train", AUGMENT_LINES)["ja"]
    write_text(mono, "".join(f"{line}\n" for line in lines))

    def measure_seconds(version: Version, data: Path, *arguments: object) -> float:
        seconds = []
        for _ in range(PEER_RUN_COUNT if version.checkout else RUN_COUNT):
            copy = shutil.copytree(data, bench.create_empty_directory("augment") / "data")
            options = ["--mono", mono, "--lang", "ja", "--data", copy, "--name", "timed"]
            command = ["aggmtl", "augment", *arguments, *options]
            seconds.append(run_command(command, version.env).seconds)
        return median_low(seconds)

    systems: dict[str, tuple[Any, ...]] = {}
    for version in baselines:
        own = convert_for_baseline(bench, AUGMENT_CORPUS, models, version)
        systems[f"{version.name}, checkpoint"] = version, own.data, own.checkpoints[0]
    systems["checkpoint"] = Version(), models.data, models.checkpoints[0]
    systems["checkpoint, --fast"] = Version(), models.data, models.checkpoints[0], "--fast"
    systems["int8 export, --fast"] = Version(), models.data, models.export, "--fast"
    results = {
        name: bench.measure_once(f"augment, {name}", functools.partial(measure_seconds, *system))
        for name, system in systems.items()
    }
    first_seconds = next(iter(results.values()))
    print_table(
        f"aggmtl augment on {AUGMENT_LINES:,} lines of {AUGMENT_CORPUS}, from start to exit",
        ["version", "seconds", "ratio"],
        [[name, f"{each:.1f}", f"{first_seconds / each:.1f}x"] for name, each in results.items()],
    )


def main(bench: Bench, parts: Sequence[str] = PARTS, baseline: Path | None = None) -> None:
    baselines = find_baseline(bench, baseline)
    for corpus in SENTENCES:
        models = prepare_models(bench, corpus)
        if "single" in parts:
            compare_single_models(bench, corpus, models)
        if "ensemble" in parts:
            compare_ensembles(bench, corpus, models)
        if "augment" in parts and corpus == AUGMENT_CORPUS:
            compare_augment(bench, models, baselines)


if __name__ == "__main__":
    arguments = build_parser(__doc__, PARTS).parse_args()
    keep_freed_memory()  # as our commands do; the peers run in this process and gain as well
    main(Bench(arguments.corpora, arguments.work), arguments.parts or PARTS, arguments.baseline)
