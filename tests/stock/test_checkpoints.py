"""Checkpoints of --task translation. The oracle is stock fairseq-generate."""

import math
import os
import pickle
import shutil
from argparse import Namespace

import pytest
import torch

from fairseq_aggmtl import Translator, UserError
from fairseq_aggmtl.storage.fairseq_data import open_data_directory
from fairseq_aggmtl.storage.fairseq_dictionary import read_dictionary_file
from fairseq_aggmtl.tasks.translation_flags import rewrite_translation_flags
from tests import toy
from tests.commands import PLUGIN, aggmtl, fairseq, generate, load_weights, parse_output_lines
from tests.stock.projects import read_raw_lines

SOURCES = read_raw_lines("test", "ja")
STOCK_SEARCH = {"text_processing": False, "stopping_rule": "fairseq", "max_len_a": 0}
FINE_TUNING = [*PLUGIN, "--aux-tasks", "none", "--optimizer", "adam", "--lr", 0]
FINE_TUNING += ["--max-tokens", 300, "--max-update", 1, "--disable-validation"]


def load_translator(project, *models, **options):
    flags = project.text_flags
    keywords = {
        flag[2:].replace("-", "_"): v for flag, v in zip(flags[::2], flags[1::2], strict=True)
    }
    return Translator.load(
        models or project.checkpoint, **{"data": project.data, **keywords, **options}
    )


def save_modified(project, path, modify_state):
    state = torch.load(project.checkpoint, weights_only=False)
    modify_state(state)
    torch.save(state, path)
    return path


def test_translations_and_scores_equal_fairseqs(project, tmp_path):
    expected = project.generate()
    assert len(set(expected)) > 10
    translator = pickle.loads(pickle.dumps(load_translator(project)))
    assert translator.translate(SOURCES, to="en", **STOCK_SEARCH) == expected

    aggmtl("export", project.checkpoint, *project.text_flags, "--out", tmp_path / "export")
    exported = Translator.load(tmp_path / "export")
    outputs = exported.translate(SOURCES, to="en", **STOCK_SEARCH)
    assert sum(map(str.__ne__, outputs, expected)) <= 3  # CTranslate2 differs at the length limit

    rows = project.generate("--score-reference", kind="P")
    expected_scores = [math.log(2) * sum(map(float, r.split())) / len(r.split()) for r in rows]
    paths = [project.directory / f"raw/test.{lang}" for lang in ("ja", "en")]
    flags = [
        "--data",
        project.data,
        *project.text_flags,
        "--source",
        paths[0],
        "--target",
        paths[1],
    ]
    scores = aggmtl("score-pairs", project.checkpoint, "--to", "en", *flags).split()
    assert list(map(float, scores)) == pytest.approx(expected_scores, abs=0.001)

    with pytest.raises(UserError, match="not trained to go to ja; it knows ja-en"):
        translator.translate(["The cat."], to="ja")


@pytest.mark.parametrize("flags", [[], ["--diverse-beam-groups", 5]], ids=["own", "fairseq's"])
def test_the_task_searches_only_the_target_dictionary(bpe_project, flags):
    search = ["-t", "en", "--stopping-rule", "fairseq", "--max-len-b", 20, *flags]
    output = generate(bpe_project.data, [bpe_project.checkpoint], *bpe_project.text_flags, *search)
    assert list(parse_output_lines(output).values()) == bpe_project.generate(*flags)


def test_the_config_gives_the_directory_and_the_text_flags(spm_project, tmp_path):
    expected = load_translator(spm_project).translate(SOURCES, to="en")
    assert Translator.load(spm_project.checkpoint).translate(SOURCES, to="en") == expected

    def use_format_of_fairseq_0_10(state):
        state["args"] = state.pop("cfg")["model"]
        state["args"].data = "/no/such/directory"

    path = save_modified(spm_project, tmp_path / "model.pt", use_format_of_fairseq_0_10)
    with pytest.raises(UserError, match="has no dictionary; give its .* with --data"):
        Translator.load(path).translate(SOURCES, to="en")
    for dictionary in spm_project.data.glob("dict.*"):  # as in a published model
        shutil.copy(dictionary, tmp_path)
    assert Translator.load(path).translate(SOURCES, to="en") == expected


def test_fine_tuning_keeps_each_row_and_the_run_joins_an_ensemble(project, tmp_path):
    flags = [*FINE_TUNING, *project.text_flags, "--finetune-from-model", project.checkpoint]
    fairseq("train", project.data, *flags, "--save-dir", tmp_path)
    stock = torch.load(project.checkpoint, weights_only=False)["model"]
    tuned = load_weights(tmp_path / "checkpoint_last.pt")
    symbols = open_data_directory(project.data).tokenizer.symbols
    for name, weight in stock.items():
        rows = tuned[name]
        if "embed_tokens" in name or "output_projection" in name:
            lang = "ja" if name.startswith("encoder") else "en"
            dictionary = read_dictionary_file(project.data / f"dict.{lang}.txt")
            rows = rows[[0, 1, 2, 3, *map(symbols.index, dictionary.counts)]]
        assert torch.equal(rows, weight), name

    def list_scores(*models):
        results = load_translator(project, *models).nbest(SOURCES, to="en", **STOCK_SEARCH)
        return [best.score for best, *_ in results]

    scores = list_scores(project.checkpoint, tmp_path)
    assert scores == pytest.approx(list_scores(tmp_path, project.checkpoint), abs=1e-4)
    assert scores != pytest.approx(list_scores(project.checkpoint), abs=1e-4)


def set_model_fields(**fields):
    return lambda state: vars(state["cfg"]["model"]).update(fields)


@pytest.mark.parametrize(
    "modify_state, message",
    [
        (set_model_fields(_name="lstm"), "has the architecture 'lstm'"),
        (set_model_fields(adaptive_softmax_cutoff="10,20"), "uses --adaptive-softmax-cutoff"),
        (set_model_fields(adaptive_softmax_cutoff="print(1)"), "holds code"),
        (lambda state: state.update(args=Namespace(adam_betas="print(1)")), "holds code"),
        (lambda state: state["cfg"]["task"].update(_name="denoising"), "--task denoising"),
        (lambda state: state["cfg"]["task"].update(target_lang="de"), "translates ja into de"),
        (
            lambda state: state["model"].update({"encoder.embed_tokens.weight": torch.ones(9, 64)}),
            r"has 9 embeddings where .*dict.ja.txt has \d+ symbols",
        ),
    ],
)
def test_an_unsupported_checkpoint_is_refused(bpe_project, tmp_path, modify_state, message):
    path = save_modified(bpe_project, tmp_path / "model.pt", modify_state)
    with pytest.raises(UserError, match=message):
        load_translator(bpe_project, path).translate(SOURCES, to="en")
    flags = [*FINE_TUNING, "--finetune-from-model", path, "--save-dir", tmp_path / "run"]
    with pytest.raises(UserError, match=message):
        fairseq("train", bpe_project.data, *flags)
    assert not (tmp_path / "run").exists()


def test_a_dictionary_of_equal_size_is_compared_with_the_recorded_one(bpe_project, tmp_path):
    shutil.copy(bpe_project.data / "dict.ja.txt", tmp_path)
    toy.write_lines(
        tmp_path / "dict.en.txt", (bpe_project.data / "dict.en.txt").read_text().splitlines()[::-1]
    )
    with pytest.raises(UserError, match="was trained with .*data-bin/dict.en.txt, which differs"):
        load_translator(bpe_project, data=tmp_path).translate(SOURCES, to="en")


def test_missing_text_flags_and_resuming_are_refused(bpe_project):
    with pytest.raises(UserError, match="cannot process raw text: pass --tokenizer moses"):
        Translator.load(bpe_project.checkpoint).translate(SOURCES, to="en")
    path = shutil.copy(bpe_project.checkpoint, bpe_project.directory / "copy.pt")
    with pytest.raises(UserError, match="cannot be resumed; pass --finetune-from-model"):
        fairseq("train", bpe_project.data, *FINE_TUNING, "--restore-file", path)
    os.remove(path)


@pytest.mark.parametrize(
    "given, expected",
    [
        ("data -s en -t jp --seed 2", "--directions=en-ja data --seed 2"),
        ("-t en", "--target-lang=en"),
        ("--eval-bleu data --eval-bleu-detok space --eval-bleu-print-samples", "data"),
        (
            '--eval-bleu-args {"beam":4,"lenpen":1} --eval-bleu-detok=moses --eval-bleu-remove-bpe',
            "--eval-beam=4 --tokenizer=moses --post-process=subword_nmt",
        ),
    ],
)
def test_flags_of_the_translation_task_are_rewritten(given, expected):
    assert rewrite_translation_flags(given.split()) == expected.split()


@pytest.mark.parametrize(
    "given, advice", [("--upsample-primary=2", "--corpora"), ("--eval-bleu-args [", "JSON object")]
)
def test_other_flags_of_the_translation_task_get_advice(given, advice):
    with pytest.raises(UserError, match=advice):
        rewrite_translation_flags(given.split())
