"""Transforms in real minibatches and real runs."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.multitask.tasks import TASKS
from fairseq_aggmtl.storage.run import LAST
from fairseq_aggmtl.storage.streams import RaggedArray
from fairseq_aggmtl.tokenization.tokenizer import EOS, PAD
from fairseq_aggmtl.transforms import registry
from fairseq_aggmtl.transforms.base import Examples
from fairseq_aggmtl.transforms.ragged import concatenate_rows, replace_rows, select_rows
from tests.commands import have_same_weights, setup_task, train

SPLIT = ["--transforms", "split-subwords=0.5"]


@dataclass(frozen=True)
class Concatenate:
    """A user's transform that needs other examples and changes both sides together."""

    rate: float = 1
    name = "concatenate"

    def build_function(self, context):
        def concatenate(examples, random):
            choices = (random.draw_per_example("partner") * len(context.indices)).astype(int)
            partners = context.read_examples(context.indices[choices])
            is_selected = random.draw_per_example("selected") < self.rate
            sides = zip(examples, map(join_rows, examples, partners), strict=True)
            return Examples(*(replace_rows(*side, is_selected) for side in sides))

        return concatenate


def join_rows(first, second):
    first = RaggedArray(first.ids[first.ids != EOS], first.sizes - 1)
    interleaved = np.arange(2 * len(first.sizes)).reshape(2, -1).T.flatten()
    ids = select_rows(concatenate_rows([first, second]), interleaved).ids
    return RaggedArray(ids, first.sizes + second.sizes)


def load_dataset(data, *flags, split="train"):
    task, _ = setup_task(data, "--no-text-processing", *flags)
    task.load_dataset(split, **({"data_selector": None} if split == "train" else {}))
    return task, task.dataset(split)


def list_minibatches(task, dataset, max_tokens=500, **options):
    samples = task.get_batch_iterator(dataset, max_tokens, **options).next_epoch_itr()
    return [sample["sub_batches"] for sample in samples if sample]


def collect_examples(minibatches):
    """``{(task, line): (source, target)}``"""
    examples = {}
    for sub_batch in (sub_batch for minibatch in minibatches for sub_batch in minibatch):
        sides = (
            [row.tolist() for row in np.split(ids, np.cumsum(sizes)[:-1])]
            for ids, sizes in (sub_batch.source, sub_batch.target)
        )
        for index, source, target in zip(sub_batch.indices.tolist(), *sides, strict=True):
            examples[sub_batch.task, index] = (source, target)
    return examples


def count_differences(examples, other_examples):
    """By task, among the examples that both have."""
    keys = examples.keys() & other_examples.keys()
    return Counter(key[0] for key in keys if examples[key] != other_examples[key])


@pytest.fixture(scope="module")
def stored_examples(data):
    return collect_examples(list_minibatches(*load_dataset(data)))


@pytest.fixture
def registered_concatenate(monkeypatch):
    monkeypatch.setattr(registry, "_FACTORIES", dict(registry._FACTORIES))
    registry.register_transform(Concatenate)


@pytest.mark.parametrize("flag", ["split-subwords=0.5", "concatenate=0.5,split-subwords"])
def test_an_example_depends_on_seed_and_epoch_but_not_on_batch_or_rank(
    data, registered_concatenate, flag
):
    loaded = load_dataset(data, "--transforms", flag)
    examples = collect_examples(list_minibatches(*loaded))
    sharded = [
        minibatch
        for rank in range(3)
        for minibatch in list_minibatches(*loaded, 1300, num_shards=3, shard_id=rank)
    ]
    assert collect_examples(sharded) == examples
    second_epoch = collect_examples(list_minibatches(*loaded, epoch=2))
    second_seed = collect_examples(list_minibatches(*loaded, seed=2))
    for pair in ((examples, second_epoch), (examples, second_seed), (second_epoch, second_seed)):
        assert count_differences(*pair)["mt-jf"] > 350  # of 560


@pytest.mark.parametrize("max_tokens, max_positions", [(300, 1024), (300, 18), (18, 1024)])
def test_limits_hold_after_the_transform_and_no_example_is_lost(
    data, stored_examples, max_tokens, max_positions
):
    task, dataset = load_dataset(data, *SPLIT)
    minibatches = list_minibatches(task, dataset, max_tokens, max_positions=max_positions)
    token_counts = []
    for minibatch in minibatches:
        lengths = [max(each.source.sizes.max(), each.target.sizes.max()) for each in minibatch]
        assert max(lengths) <= max_positions
        token_counts.append(np.dot(lengths, [len(each.indices) for each in minibatch]))
    assert 0.5 * max_tokens < np.mean(token_counts) <= max(token_counts) <= max_tokens

    examples = collect_examples(minibatches)
    assert examples.keys() == stored_examples.keys()
    assert count_differences(examples, stored_examples).total() > 100
    symbol_count = len(task.tokenizer.symbols)
    for key, sides in examples.items():
        for ids, stored_ids in zip(sides, stored_examples[key], strict=True):
            tag_count = sum(index >= symbol_count for index in stored_ids)
            assert ids[:tag_count] == stored_ids[:tag_count]
            texts = {task.tokenizer.decode(row[tag_count:], "en") for row in (ids, stored_ids)}
            assert len(texts) == 1


def test_a_task_specs_transform_changes_that_task_alone(data, stored_examples, monkeypatch):
    monkeypatch.setitem(TASKS, "mt-fj", replace(TASKS["mt-fj"], transforms=(Concatenate(),)))
    examples = collect_examples(list_minibatches(*load_dataset(data)))
    assert count_differences(examples, stored_examples) == {"mt-fj": 560}


def test_dev_is_never_transformed(data):
    plain, with_flag = (
        collect_examples(list_minibatches(*load_dataset(data, *flags, split="dev")))
        for flags in ([], SPLIT)
    )
    assert plain and with_flag == plain


@pytest.mark.parametrize(
    "change_target, message",
    [
        (lambda ids, sizes: (ids[ids != EOS], sizes - 1), "one row that ends in EOS"),
        (lambda ids, sizes: (ids[sizes[0] :], sizes[1:]), "one row that ends in EOS"),
        (lambda ids, sizes: (np.where(ids == EOS, EOS, PAD), sizes), "target id 1, which is not"),
        (lambda ids, sizes: (np.where(ids == EOS, EOS, 9999), sizes), "target id 9999"),
    ],
)
def test_invalid_output_names_the_transform(data, monkeypatch, change_target, message):
    def change_examples(examples, random):
        return Examples(examples.source, RaggedArray(*change_target(*examples.target)))

    monkeypatch.setattr(Concatenate, "build_function", lambda *_: change_examples)
    monkeypatch.setitem(TASKS, "mt-fj", replace(TASKS["mt-fj"], transforms=(Concatenate(),)))
    with pytest.raises(UserError, match=f"transform concatenate .*{message}"):
        list_minibatches(*load_dataset(data))


def test_a_resumed_run_has_the_weights_of_an_uninterrupted_one(data, tmp_path):
    flags = ["--aux-tasks", "none", "--directions", "en-ja", "--max-tokens", 4500]
    flags += ["--total-num-update", 6, "--disable-validation"]
    train(data, tmp_path / "uninterrupted", *flags, *SPLIT, "--max-update", 6)
    # The interruption is inside the second epoch, so the iterator has an epoch to restore.
    log = train(data, tmp_path / "resumed", *flags, *SPLIT, "--max-update", 4)
    with pytest.raises(UserError, match="--transforms"):
        train(data, tmp_path / "resumed", *flags, "--transforms", "split-subwords=0.4")
    log += train(data, tmp_path / "resumed", *flags, *SPLIT, "--max-update", 6)
    assert [record["epoch"] for record in log] == [1, 2, 2]
    assert have_same_weights(tmp_path / "uninterrupted" / LAST, tmp_path / "resumed" / LAST)
