import os
import socket

import numpy as np
import pytest
import torch

from fairseq_aggmtl import UserError
from fairseq_aggmtl.storage.run import read_history
from fairseq_aggmtl.training.reporting import merge_logs
from tests.commands import PLUGIN, SMALL, fairseq, load_weights, run_checked, setup_task

# Plain SGD, since Adam and Muon magnify rounding errors.
EXACT = ["--dropout", 0, "--total-num-update", 6, "--optimizer", "sgd", "--lr", 0.1]
EXACT += ["--max-tokens-valid", 170, "--aux-tasks", "st-fj", "--aux-ratio", 0.3]


@pytest.mark.parametrize("rank_count", [2, 3])
def test_ranks_see_disjoint_data_and_each_update_holds_the_mix(data, rank_count):
    flags = ["--aux-ratio", 0.25, "--no-text-processing"]  # placeholders make some sources equal
    task, _ = setup_task(data, "--aux-tasks", "st-jj", *flags)
    task.load_dataset("train", data_selector=None)
    ranks = [
        task.get_batch_iterator(task.dataset("train"), 500, num_shards=rank_count, shard_id=rank)
        for rank in range(rank_count)
    ]
    sources = []
    for update in list(zip(*(rank.next_epoch_itr() for rank in ranks), strict=True)):
        rows = [
            (sub_batch.task, tuple(row))
            for minibatch in filter(None, update)
            for sub_batch in minibatch["sub_batches"]
            for row in np.split(sub_batch.source.ids, np.cumsum(sub_batch.source.sizes)[:-1])
        ]
        sources += rows
        counts = [sum(name == each for name, _ in rows) for each in ("mt-jf", "mt-fj", "st-jj")]
        assert np.abs(counts - len(rows) * np.array([0.4, 0.4, 0.2])).max() <= 1
    assert len(set(sources)) == len(sources) == 560 * 2.5


def test_a_log_has_the_same_layout_whichever_tasks_its_minibatch_has():
    log = {"loss": torch.tensor(2.0), "sample_size": 3, "nsentences": 1}
    first, second = (merge_logs(["mt-jf", "im"], [task], [log]) for task in ("mt-jf", "im"))
    assert [(key, type(value)) for key, value in first.items()] == [
        (key, type(value)) for key, value in second.items()
    ]
    assert (first["loss/mt-jf"], first["loss/im"]) == (2, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "rank_count, update_freq, max_tokens, stop_updates", [(2, 1, 3500, (2, 6)), (3, 2, 1500, (6,))]
)
def test_ranks_under_torchrun_train_like_one_process_with_a_higher_update_freq(
    data, weak_run, tmp_path, rank_count, update_freq, max_tokens, stop_updates
):
    flags = [*SMALL, *EXACT, "--finetune-from-model", weak_run / "checkpoint_last.pt"]
    flags += ["--save-interval-updates", 2, "--max-tokens", max_tokens]
    per_update = rank_count * update_freq
    task, _ = setup_task(data, *EXACT, "--update-freq", per_update)
    task.load_dataset("valid")
    task.load_dataset("train", data_selector=None)
    for split, limit in (("train", max_tokens), ("valid", 170)):
        batch_count = len(task.get_batch_iterator(task.dataset(split), limit))
        assert batch_count % rank_count, f"one rank should lack a minibatch of {split}"

    arguments = [data, *PLUGIN, *flags]
    fairseq("train", *arguments, "--update-freq", per_update, "--save-dir", tmp_path / "single")
    for updates in stop_updates:
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        command = ["torchrun", "--nproc-per-node", rank_count, "--master-addr", "127.0.0.1"]
        command += ["--master-port", port, "--no-python", "fairseq-train", *arguments]
        command += ["--update-freq", update_freq, "--max-update", updates]
        env = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
        output = run_checked(*command, "--save-dir", tmp_path / "distributed", env=env)
        assert output.count(f"{rank_count} processes") == output.count("to translate") == 1
    runs = [tmp_path / "single", tmp_path / "distributed"]
    torch.testing.assert_close(*(load_weights(run / "checkpoint_last.pt") for run in runs))
    expected, actual = map(read_history, runs)
    assert actual[-1].epoch > 1 and 0 < actual[-1].bleu["ja-en"] < 100
    for single, distributed in zip(expected, actual, strict=True):
        assert single.bleu == distributed.bleu and distributed.loss == pytest.approx(
            single.loss, abs=0.002
        )
    with pytest.raises(UserError, match=f"--distributed-world-size {rank_count} needs"):
        fairseq("train", data, *PLUGIN, "--save-dir", tmp_path / "distributed")
