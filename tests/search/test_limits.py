"""Settings and sentences beyond the documented limits are refused before any search."""

import math
import shutil

import pytest

from fairseq_aggmtl import Translator, UserError
from fairseq_aggmtl.search.settings import RANGES, DecodingConfig
from fairseq_aggmtl.storage.run import read_history
from tests import toy
from tests.commands import PLUGIN, aggmtl, fairseq, generate, parse_output_lines, setup_task, train

SKIP = "--skip-invalid-size-inputs-valid-test"


@pytest.mark.parametrize("name", RANGES)
def test_each_numeric_setting_is_bounded(name):
    bounds, flag = RANGES[name], f"--{name.replace('_', '-')} must be"
    for value in (math.nan, math.inf, -math.inf, bounds.minimum - 1, bounds.maximum + 1, "5"):
        with pytest.raises(UserError, match=flag):
            DecodingConfig(**{name: value})
    assert getattr(DecodingConfig(**{"beam": 1000, name: bounds.maximum}), name) == bounds.maximum


def test_invalid_settings_are_refused_by_each_interface(data, run):
    for settings in ({"beam": 100_000}, {"beam": 2.5}, {"beams": 2}):
        with pytest.raises(UserError, match="beam"):
            Translator.load(run).translate(["猫"], to="en", **settings)
    with pytest.raises(UserError, match="--beam must be an integer from 1 to 1,000"):
        aggmtl("translate", run, "--to", "en", "--beam", 100_000)
    with pytest.raises(UserError, match="--eval-beam must be"):
        setup_task(data, "--eval-beam", 100_000)


@pytest.fixture(scope="module")
def long_data(data, tmp_path_factory):
    """Has the corpus "long", in which line 2 has 1,100 tokens of English."""
    directory = tmp_path_factory.mktemp("long")
    copy = shutil.copytree(data, directory / "data")
    toy.write_lines(directory / "long.ja", toy.get_lines("test", "ja")[:3])
    english = toy.get_lines("test", "en")[:3]
    toy.write_lines(directory / "long.en", [english[0], "the " * 1100, english[2]])
    aggmtl("prepare", "--add", "long", "--test", directory / "long", "--out", copy)
    return copy


def test_a_long_dev_line_is_refused_or_skipped(long_data, tmp_path):
    flags = ["--valid-subset", "long", "--max-update", 1]
    with pytest.raises(UserError, match=rf"line 2 of the corpus long \(en\) has 1,10.*{SKIP}"):
        train(long_data, tmp_path / "run", *flags)
    assert not (tmp_path / "run").exists()
    train(long_data, tmp_path / "run", *flags, SKIP)
    assert read_history(tmp_path / "run")[0].loss


def test_generate_limits_only_the_sides_that_the_model_reads(long_data, run):
    def generate_indices(*flags):
        output = generate(long_data, [run / "checkpoint_last.pt"], "--gen-subset", "long", *flags)
        return list(parse_output_lines(output))

    assert generate_indices("-t", "en") == [0, 1, 2]
    assert generate_indices("-t", "en", "--score-reference", SKIP) == [0, 2]
    for flags in (["-t", "ja"], ["-t", "en", "--score-reference"]):
        with pytest.raises(UserError, match="line 2 .* over the model's limit of 1,0"):
            generate_indices(*flags)


def test_interactive_names_a_long_line(run, tmp_path):
    path = toy.write_lines(tmp_path / "input", ["The cat.", "the " * 1100])
    flags = ["--path", run / "checkpoint_last.pt", "-t", "ja", "--input", path]
    flags += ["--no-text-processing"]  # which would translate it in parts
    with pytest.raises(UserError, match="line 2 of the input"):
        fairseq("interactive", run, *PLUGIN, *flags)


def test_a_checkpoint_and_its_export_stay_within_their_positions(data, tmp_path):
    flags = ["--max-source-positions", 32, "--max-target-positions", 40, "--max-update", 1]
    train(data, tmp_path / "run", *flags, "--encoder-learned-pos", "--decoder-learned-pos")
    aggmtl("export", tmp_path / "run", "--out", tmp_path / "export")
    for model in ("run", "export"):
        translator = Translator.load(tmp_path / model)
        assert translator.get_decoder("ja", "en").max_source_tokens == 27
        assert translator.translate(["猫は本を" * 30], to="en", beam=1, min_len=39)[0]
        with pytest.raises(UserError, match="--min-len 40 is over the model's limit of 39"):
            translator.translate(["猫"], to="en", min_len=40)
