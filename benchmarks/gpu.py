"""On a machine with a GPU and no network: check the GPU path, measure it, and train KFTT.

    python -m benchmarks.gpu CORPORA WORK [STEP...]

Each call does what fits in ten minutes and keeps its results in WORK. Call it until it says "done".
"""

import argparse
import copy
import functools
import itertools
import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from benchmarks import mixing, stock
from benchmarks.bench import (
    TUNED_ALLOCATOR,
    Bench,
    Command,
    print_table,
    run_command,
)
from benchmarks.gpu_profile import profile_steps
from benchmarks.throughput import MAX_TOKENS, list_precisions, measure_training_speed
from benchmarks.versions import Version
from fairseq_aggmtl import Translator
from fairseq_aggmtl.compat.loading import load_checkpoint
from fairseq_aggmtl.experiments.presets import PRESETS
from fairseq_aggmtl.storage.run import LAST, read_history
from fairseq_aggmtl.storage.training_config import TrainingConfig
from fairseq_aggmtl.training.criterion import compute_sample_loss
from fairseq_aggmtl.utils.atomic import write_text

SECONDS_A_CALL = 540  # leaves a minute to validate and save
AUXILIARY_TASKS = {"baseline": "none", "stems": "st-jj,st-fj"}
STEPS = ("check", "speed", "profile", "cpu", *AUXILIARY_TASKS)
# cuDNN's attention builds a plan for each new shape, which would be unfair to the peer.
TUNED_PEER = {**TUNED_ALLOCATOR, "TORCH_CUDNN_SDPA_DEPRIORITIZED": "1"}


@dataclass(frozen=True)
class GpuBenchmark:
    bench: Bench
    data: Path
    preset_name: str
    device: str

    def check_gradients(self) -> dict[str, float]:
        """The relative error of the device's gradients, against the CPU's in float32."""
        trainer, dataset, plan = mixing.build_trainer(
            self.data, "tiny", "--cpu", "--softmax-head", "0", "--autocast", "off"
        )
        trainer.train_step([dataset.collater(plan[0])])  # so that no block is still all zeros

        def compute_gradients(device: str, autocast: bool) -> torch.Tensor:
            model = copy.deepcopy(trainer.get_model()).to(device)
            sample = dataset.collater(plan[1])
            with torch.autocast(device, torch.bfloat16, enabled=autocast):
                loss, _, _ = compute_sample_loss(model, model, trainer.get_criterion(), sample)
            gradients = torch.autograd.grad(loss, model.parameters())
            return torch.cat([each.flatten().cpu() for each in gradients])

        expected = compute_gradients("cpu", autocast=False)
        errors = {}
        for name, autocast, tolerance in (("float32", False, 1e-3), ("bfloat16", True, 0.1)):
            difference = compute_gradients(self.device, autocast) - expected
            errors[name] = float(difference.norm() / expected.norm())
            if not errors[name] < tolerance:
                raise SystemExit(f"{name} gradients on {self.device} are off by {errors[name]:.2%}")
        return errors

    def measure_speeds(self, update_count: int) -> dict[str, float]:
        peer = stock.build_training_command(
            stock.binarize_data(self.bench, self.data),
            stock.SIZES[self.preset_name],
            rate=0.0005,
            updates=1000,
            max_tokens=int(PRESETS[self.preset_name].get_flag_value("--max-tokens")),
            precision="float16" if self.device == "cuda" else "float32",
        )
        systems = {
            "fairseq, tuned": ([*peer, "--num-workers", 2], TUNED_PEER),
            self.preset_name: (self._build_command("baseline"), {}),
        }
        flags = ["--dropout", 0.1, "--save-dir", self.bench.work / "unused"]
        flags += ["--cpu"] if self.device == "cpu" else []
        return {
            system: measure_training_speed([*command, *flags], update_count, env)["speed"]
            for system, (command, env) in systems.items()
        }

    def measure_cpu_speed(self, preset_name: str, autocast: str, update_count: int) -> float:
        """On two cores, like the other training benchmarks."""
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
        command = Version().build_training_command(self.data, preset_name, "none")
        command = ["taskset", "--cpu-list", cores, *command, "--cpu", "--autocast", autocast]
        command += ["--max-tokens", MAX_TOKENS, "--save-dir", self.bench.work / "unused"]
        return measure_training_speed(command, update_count, {"OMP_NUM_THREADS": "2"})["speed"]

    def print_cpu_speeds(self, preset_names: Sequence[str], update_count: int) -> None:
        settings = ["off", "on"][: len(list_precisions())]
        rows = []
        for preset_name, autocast in itertools.product(preset_names, settings):
            measure = functools.partial(self.measure_cpu_speed, preset_name, autocast, update_count)
            speed = self.bench.measure_once(f"cpu {preset_name} {autocast}", measure)
            rows.append([preset_name, autocast, f"{speed:,.0f}"])
        title = f"Training on KFTT, on two cores of {torch.cpu.get_capabilities()['cpu_name']}"
        if "on" not in settings:
            title += ", which has no bfloat16 instructions for --autocast on"
        print_table(title, ["preset", "--autocast", "target tokens/s"], rows)

    def train_for(self, system: str, update_count: int | None, seconds: float) -> bool:
        """Returns whether the run is finished."""
        run_directory = self.bench.work / system
        last = run_directory / LAST
        if last.exists():
            seconds += load_checkpoint(last)["extra_state"]["previous_training_time"]
        flags: list[object] = ["--stop-time-hours", seconds / 3600]
        flags += ["--max-update", update_count] if update_count else []
        log = run_command(
            [*self._build_command(system), *flags, "--save-dir", run_directory]
        ).output
        with (self.bench.work / f"{system}.log").open("a") as file:
            file.write(log)
        config = TrainingConfig.from_checkpoint(load_checkpoint(last))
        return read_history(run_directory)[-1].updates == config.schedule_updates

    def score_test_set(self, system: str) -> dict[str, dict[str, float]]:
        """Both directions. The first lines must come out on the CPU much as on the device."""
        line_limit = None if self.device == "cuda" else 4  # an untrained model's search is slow
        on_device, on_cpu = (
            Translator.load(self.bench.work / system, device=device)
            for device in (self.device, "cpu")
        )
        scores = {}
        for source, target in stock.DIRECTIONS:
            lines, references = (
                (self.data / f"corpora/test/{lang}.txt").read_text().split("\n")[:-1][:line_limit]
                for lang in (source, target)
            )
            output = on_device.translate(lines, to=target)
            expected = on_cpu.translate(lines[:10], to=target)
            if sum(a != b for a, b in zip(expected, output, strict=False)) > 1:
                raise SystemExit(f"search on {self.device} disagrees with the CPU's")
            paths = [self.bench.work / f"{name}.{target}" for name in ("reference", system)]
            for path, texts in zip(paths, (references, output), strict=True):
                write_text(path, "".join(f"{text}\n" for text in texts))
            flags = ["--lang", target, "--tokenized-bleu", "--ribes", "--json", "--ref", *paths]
            printed = run_command(["aggmtl", "score", *flags]).output
            (scores[f"{source}-{target}"],) = json.loads(printed[printed.index("[\n") :])
        return scores

    def _build_command(self, system: str) -> Command:
        tasks = AUXILIARY_TASKS[system]
        return Version().build_training_command(self.data, self.preset_name, tasks)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("corpora", type=Path, help="holds kftt/{train,dev,test}.{ja,en}.xz")
    parser.add_argument("work", type=Path)
    parser.add_argument("steps", nargs="*", help=f"any of {', '.join(STEPS)} (default: all)")
    parser.add_argument(
        "--updates", type=int, help="for each system (default: derived from the data)"
    )
    parser.add_argument("--rehearse", action="store_true", help="a few updates of tiny, on the CPU")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(STEPS):
        parser.error(f"unknown step {unknown.pop()}")
    if not (arguments.rehearse or torch.cuda.is_available()):
        parser.error("torch finds no GPU; --rehearse tries this command on the CPU")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    steps, deadline = arguments.steps or STEPS, time.time() + SECONDS_A_CALL
    name, device, timed_updates = (
        ("tiny", "cpu", 5) if arguments.rehearse else ("base", "cuda", 250)
    )
    update_count = 10 if arguments.rehearse else arguments.updates
    bench = Bench(arguments.corpora.resolve(), arguments.work.resolve() / device)
    merges = () if arguments.rehearse else ("--bpe-merges", "16000")
    data = bench.prepare_data("kftt", "--no-content-filters", "--keep-overlap", *merges)
    benchmark = GpuBenchmark(bench, data, name, device)

    if "check" in steps:
        print("gradient error:", json.dumps(bench.measure_once("check", benchmark.check_gradients)))
    if "speed" in steps:
        speeds = bench.measure_once(
            "speed", functools.partial(benchmark.measure_speeds, timed_updates)
        )
        rows = [
            [system, f"{speed:,.0f}", f"{speed / speeds['fairseq, tuned']:.2f}x"]
            for system, speed in speeds.items()
        ]
        print_table(f"Training on KFTT, {device}", ["system", "target tokens/s", "ratio"], rows)
    if "profile" in steps:
        step_count = 2 if arguments.rehearse else 20
        measure = functools.partial(profile_steps, data, name, device, step_count)
        rows = [
            [key, f"{mean:,.1f}"] for key, mean in bench.measure_once("profile", measure).items()
        ]
        print_table(f"A training step of {name}, {device}", ["what", "mean"], rows)
    if "cpu" in steps:
        if arguments.rehearse:
            benchmark.print_cpu_speeds(["tiny"], timed_updates)
        else:
            benchmark.print_cpu_speeds(["tiny", "small"], 50)
    for system in (step for step in steps if step in AUXILIARY_TASKS):
        seconds = deadline - time.time()
        if seconds < 60 or not benchmark.train_for(system, update_count, seconds):
            print(f"{system} is still training; run this command again")
            return
        scores = bench.measure_once(system, functools.partial(benchmark.score_test_set, system))
        metrics = ["bleu", "tokenized_bleu", "ribes"]
        rows = [[way, *(f"{each[key]:.2f}" for key in metrics)] for way, each in scores.items()]
        print_table(f"KFTT test, {system}", ["direction", *metrics], rows)
    print("done")


if __name__ == "__main__":
    main()
