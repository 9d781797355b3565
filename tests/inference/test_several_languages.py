"""Every decoding interface on one model for English and Chinese."""

import shutil

import pytest
from fairseq.models.transformer import TransformerModel

from fairseq_aggmtl import Translator, UserError
from fairseq_aggmtl.inference.average import average
from fairseq_aggmtl.search.directions import DirectionSelector, OptionNames
from fairseq_aggmtl.storage.run import BEST, LAST, format_best_checkpoint_name
from tests import toy
from tests.commands import PLUGIN, aggmtl, fairseq, generate, parse_output_lines, prepare, train

LINES = {lang: toy.get_lines("test", lang)[:3] for lang in ("ja", "en", "zh")}
DIRECTIONS = [("ja", "en"), ("ja", "zh"), ("en", "ja"), ("zh", "ja")]
MIXED = [LINES["en"][0], LINES["zh"][1], "", LINES["en"][2]]


@pytest.fixture(scope="module")
def data(corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("several") / "data"
    prepare(corpus, directory, lang="en,zh")
    return directory


@pytest.fixture(scope="module")
def run(data):
    """The best checkpoint for zh-ja is an earlier one than that of every other direction."""
    directory = data.with_name("run")
    flags = ["--max-update", 50, "--lr", 0.015, "--dropout", 0, "--save-interval-updates", 25]
    train(data, directory, *flags, "--disable-validation", "--aux-ratio", 0.2)
    shutil.copy(directory / LAST, directory / BEST)
    shutil.copy(directory / LAST, directory / format_best_checkpoint_name("en-ja"))
    early = next(directory.glob("checkpoint_*_25.pt"))
    shutil.copy(early, directory / format_best_checkpoint_name("zh-ja"))
    return directory


@pytest.fixture(scope="module")
def translator(run):
    return Translator.load(run)


def translate_best(translator, lines, **options):
    """Each line's text and score."""
    return [best for (best,) in translator.nbest(lines, nbest=1, **options)]


def assert_same(actual, expected, tolerance=1e-4):
    assert actual == [(text, pytest.approx(score, abs=tolerance)) for text, score in expected]


def test_each_line_is_recognized_and_uses_its_directions_checkpoint(run, translator):
    def translate_alone(index, source):
        checkpoint = Translator.load(run / format_best_checkpoint_name(f"{source}-ja"))
        return translate_best(checkpoint, [MIXED[index]], to="ja", source=source)[0]

    expected = [translate_alone(*pair) for pair in enumerate(["en", "zh", "en", "en"])]
    assert_same(translate_best(translator, MIXED, to="ja"), expected)
    assert_same(translate_best(Translator.load(run, run), MIXED, to="ja"), expected)
    assert translate_best(Translator.load(run / LAST), MIXED, to="ja")[1] != expected[1]


def test_an_unrecognizable_line_takes_the_language_of_the_others(translator):
    selector = DirectionSelector(translator.metadata, None, "ja", OptionNames("--from", "--to"))
    directions = selector.select_directions(["123", *LINES["zh"], LINES["en"][0]])
    assert [each.source for each in directions] == ["zh", "zh", "zh", "zh", "en"]
    assert selector.select_directions(["456"]) == [("zh", "ja")]  # a later chunk of the input


def test_an_unrecognizable_input_requires_the_source_only_if_there_are_several(run, tmp_path):
    command = ["translate", run, "-i", toy.write_lines(tmp_path / "input", ["123"])]
    assert aggmtl(*command, "--to", "ja") == "123\n"
    command.append("--no-text-processing")
    with pytest.raises(UserError, match="whether '123' is en or zh; give the language with --from"):
        aggmtl(*command, "--to", "ja")
    assert aggmtl(*command, "--to", "ja", "--from", "zh").strip()
    assert aggmtl(*command, "--to", "zh-Hans") == aggmtl(*command, "--to", "zh")


@pytest.mark.parametrize(
    "languages, message",
    [
        ({"to": "zh-Hant"}, r"\(zh-Hans\), not zh-Hant"),
        ({"to": "de"}, "for ja, en and zh, not de"),
        ({"to": "zh", "source": "en"}, "not trained"),
    ],
)
def test_a_direction_that_the_model_lacks_is_refused(translator, languages, message):
    with pytest.raises(UserError, match=message):
        translator.translate([], **languages)


def test_an_export_stores_each_distinct_model_once(run, translator, tmp_path):
    aggmtl("export", run, "--out", tmp_path / "export")
    names = sorted(path.parent.name for path in tmp_path.glob("export/*/model.bin"))
    assert names == ["to-en", "to-ja", "to-ja-from-zh", "to-stem", "to-zh"]
    for source, target in [*DIRECTIONS, ("zh", "stem")]:
        expected, actual = (
            translate_best(each, LINES[source], to=target, beam=1, approximate=False)
            for each in (translator, Translator.load(tmp_path / "export"))
        )
        assert_same(actual, expected, tolerance=0.05)


def test_generate_selects_the_directions_part_of_a_split(data, run):
    def read_sources(*flags):
        output = generate(data, [run / LAST], "--beam", 1, *flags)
        return list(parse_output_lines(output, "S").values()), list(
            parse_output_lines(output, "T").values()
        )

    japanese, chinese = toy.get_lines("test", "ja"), toy.get_lines("test", "zh")
    assert read_sources("-t", "zh-Hans") == (japanese, chinese)
    assert read_sources("-s", "zh", "-t", "ja") == (chinese, japanese)
    assert read_sources("-t", "ja", "--gen-subset", "test-zh") == (chinese, japanese)
    with pytest.raises(UserError, match="test has en and zh; give the source language with -s"):
        read_sources("-t", "ja")


def test_interactive_recognizes_each_line(run, tmp_path):
    lines = list(filter(None, MIXED))
    flags = ["--input", toy.write_lines(tmp_path / "input", lines), "--buffer-size", 3]
    output, _ = fairseq("interactive", run, *PLUGIN, "--path", run / LAST, "-t", "ja", *flags)
    assert list(parse_output_lines(output, "S").values()) == lines
    expected = Translator.load(run / LAST).translate(lines, to="ja")
    assert list(parse_output_lines(output).values()) == expected


def test_from_pretrained_uses_the_directions_checkpoint_and_requires_a_target(run, translator):
    model = TransformerModel.from_pretrained(str(run), source_lang="zh")
    (best,) = translate_best(translator, LINES["zh"][:1], to="ja", approximate=False)
    assert model.generate(model.encode(LINES["zh"][0]))[0]["score"] == pytest.approx(best.score)
    model = TransformerModel.from_pretrained(str(run))
    assert model.translate(MIXED) == Translator.load(run / BEST).translate(MIXED, to="ja")
    with pytest.raises(UserError, match="ja into en and zh; choose one with target_lang="):
        model.translate(LINES["ja"])
    assert model.translate(LINES["ja"], target_lang="zh") == translator.translate(
        LINES["ja"], to="zh"
    )


def test_an_average_is_scored_in_every_direction(run, tmp_path):
    checkpoint = shutil.copy(run / LAST, tmp_path / LAST)
    result = average([checkpoint, checkpoint], tmp_path / "mean.pt", last=2)
    assert set(result.scores[0].bleu) == {f"{source}-{target}" for source, target in DIRECTIONS}


def test_each_line_is_reranked_by_the_reverse_of_its_own_direction(translator):
    lines = MIXED[:2]
    options = {"to": "ja", "beam": 1, "text_processing": False}
    plain, reranked = (
        translate_best(translator, lines, reverse_weight=weight, **options) for weight in (0, 1)
    )
    for line, source, (text, score), actual in zip(
        lines, ["en", "zh"], plain, reranked, strict=True
    ):
        (reverse_score,) = translator.score_pairs([text], [line], to=source)
        assert_same([actual], [(text, score + reverse_score)])
