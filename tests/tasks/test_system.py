"""A small model really learns, and fairseq's own commands decode it."""

import pytest

from fairseq_aggmtl import Translator, UserError, stem
from tests import toy
from tests.commands import PLUGIN, fairseq, generate, parse_output_lines, prepare, train

STEMS = [" ".join(stem(line)) for line in toy.get_lines("test", "ja")]
EXPECTED = {"ja": toy.get_lines("test", "ja"), "en": toy.get_lines("test", "en"), "stem": STEMS}


def compute_accuracy(lines, expected):
    return sum(a == b for a, b in zip(lines, expected, strict=True)) / len(expected)


@pytest.mark.parametrize("source, target", [(s, t) for s in ("ja", "en") for t in EXPECTED])
def test_one_source_gives_each_tasks_output_under_its_tags(data, run, source, target):
    output = generate(data, [run / "checkpoint_best.pt"], "-s", source, "-t", target)
    assert compute_accuracy(parse_output_lines(output).values(), EXPECTED[target]) >= 0.9
    assert list(parse_output_lines(output, "S").values()) == EXPECTED[source]
    assert list(parse_output_lines(output, "T").values()) == EXPECTED[target]


@pytest.mark.parametrize(
    "flags",
    [
        "--arch lstm --decoder-out-embed-dim 48 --criterion cross_entropy --lr 0.03",
        "--arch transformer --optimizer adam --encoder-ffn-embed-dim 96 --lr 0.005 "
        "--decoder-attention-heads 4",
    ],
    ids=["lstm", "transformer"],
)
def test_stock_models_learn_japanese_and_chinese(corpus, tmp_path, flags):
    prepare(corpus, tmp_path / "data", lang="zh")
    common = ["--dropout", 0, "--max-update", 160, "--disable-validation", "--aux-tasks", "st-fj"]
    common += ["--directions", "zh-ja", "--aux-ratio", 1, "--max-tokens", 350]
    common += ["--no-text-processing"]  # as the papers' presets for these architectures do
    train(tmp_path / "data", tmp_path / "run", *flags.split(), *common, "--save-interval", 99)
    translator, source = Translator.load(tmp_path / "run"), toy.get_lines("test", "zh")
    assert compute_accuracy(translator.translate(source, to="ja"), EXPECTED["ja"]) >= 0.7
    assert compute_accuracy(translator.translate(source, to="stem"), STEMS) >= 0.7


def test_a_model_of_one_direction_refuses_the_other(data, tmp_path):
    log = train(data, tmp_path, "--directions", "en-ja", "--aux-tasks", "none")
    assert not any("ja-en" in key or "mt-jf" in key for record in log for key in record)
    with pytest.raises(UserError, match="not trained to go to en; it knows en-ja"):
        Translator.load(tmp_path).translate(["猫"], to="en")


def test_an_ensembles_closing_score_is_sacrebleu_on_raw_text(data, run, weak_run):
    models = [run / "checkpoint_best_en-ja.pt", weak_run / "checkpoint_last.pt"]
    output = generate(data, models, "-s", "en", "-t", "ja", "--post-process")
    assert compute_accuracy(parse_output_lines(output).values(), EXPECTED["ja"]) >= 0.8
    assert "tok:ja-mecab" in output.strip().split("\n")[-1]


def test_shards_are_disjoint_and_complete(data, run):
    flags = ["-t", "en", "--num-shards", 4, "--shard-id"]
    shards = [
        parse_output_lines(generate(data, [run / "checkpoint_last.pt"], *flags, n))
        for n in range(4)
    ]
    assert sorted(number for shard in shards for number in shard) == list(range(30))


@pytest.mark.parametrize(
    "flags",
    [
        ["--no-repeat-ngram-size", 3],
        ["--prefix-size", 1],
        ["--print-alignment"],
        ["--score-reference"],
    ]
    + [["--sampling", "--sampling-topk", 1, "--beam", 1], ["--diverse-beam-groups", 5]],
    ids=lambda flags: flags[0],
)
def test_options_that_only_fairseqs_generator_has_still_work(data, run, flags):
    output = generate(data, [run / "checkpoint_best.pt"], "-s", "ja", "-t", "en", *flags)
    assert compute_accuracy(parse_output_lines(output).values(), EXPECTED["en"]) >= 0.9


def test_an_untrained_stock_model_never_generates_a_tag(data, tmp_path):
    train(data, tmp_path, "--arch", "lstm", "--max-update", 1, "--disable-validation")
    output = generate(
        data, [tmp_path / "checkpoint_last.pt"], "-t", "en", "--sampling", "--beam", 1
    )
    subwords = " ".join(parse_output_lines(output, "H").values()).split()
    assert len(subwords) > 500 and not [each for each in subwords if each.startswith("<")]


def test_interactive_takes_raw_text_and_a_run_in_place_of_the_data(run, tmp_path):
    input_file = toy.write_lines(tmp_path / "typed", [*EXPECTED["ja"][:3], "</s> <MT> 猫"])
    flags = ["--path", run / "checkpoint_best.pt", "-s", "ja", "-t", "en", "--input", input_file]
    output, _ = fairseq("interactive", run, *PLUGIN, *flags, "--buffer-size", 3, "--batch-size", 2)
    assert list(parse_output_lines(output).values())[:3] == EXPECTED["en"][:3]
    assert parse_output_lines(output, "S")[3] == "</s> <MT> 猫"


def test_a_dictionary_of_the_same_size_but_other_words_is_refused(corpus, data, run, tmp_path):
    for path in corpus.glob("*.*"):
        (tmp_path / path.name).write_text(path.read_text().replace("犬", "狐"))
    prepare(tmp_path, tmp_path / "other")
    assert len((tmp_path / "other/dict.txt").read_text()) == len((data / "dict.txt").read_text())
    train(tmp_path / "other", tmp_path / "run", "--disable-validation")
    with pytest.raises(
        UserError, match="run/checkpoint_last.pt was trained with another dictionary"
    ):
        generate(
            data, [run / "checkpoint_last.pt", tmp_path / "run/checkpoint_last.pt"], "-t", "en"
        )
    with pytest.raises(UserError, match="another dictionary"):
        Translator.load(run, tmp_path / "run").translate(["猫"], to="en")
