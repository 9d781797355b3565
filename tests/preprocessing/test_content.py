"""The content filters and the alignment check. The sentences are model-written."""

import numpy as np
import pytest

from fairseq_aggmtl.preprocessing.alignment import find_misalignment
from fairseq_aggmtl.preprocessing.content import find_content_drop_reason

OTHER = "in another language"


@pytest.mark.parametrize(
    "japanese, other, lang, expected",
    [
        ("雨がやんだ。", "The rain stopped.", "en", None),
        ("国立国会図書館", "National Diet Library", "en", None),
        ("作業完了。", "Work completed.", "en", None),
        ("国指定歴史的建造物。", "A nationally listed historic building.", "en", None),
        ("我孫子市", "Abiko City", "en", None),
        ("iPhone", "iPhone", "en", None),
        ("Bank of America", "Bank of America", "en", None),
        ("https://example.com/help/index", "https://example.com/help/index", "en", None),
        ("1998", "1998", "en", None),
        ("金閣寺", "Kinkaku-ji (鹿苑寺金閣舎利殿)", "en", None),
        ("「ありがとう」と書く。", "Write ありがとうございます on it.", "en", None),
        ("三島由紀夫の金閣寺", "Mishima Yukio no Kinkakuji", "en", None),
        ("ロサンゼルスのカフェ", "Café de Los Angeles", "en", None),
        ("東京", "東京", "zh", None),
        ("北京大学", "北京大学", "zh", None),
        ("「さようなら」と言った。", "他说了“さようなら”。", "zh", None),
        ("雨がやんだ。", "Es regnet nicht mehr.", "de", None),
        ("雨がやんだ。", "Дождь кончился.", "ru", None),
        ("Es regnet nicht mehr.", "雨がやんだ。", "de", "swapped"),
        ("雨がやんだ。", "Дождь кончился.", "de", OTHER),
        ("雨がやんだ。", "The rain stopped.", "ru", OTHER),
        ("Open the file", "Open the file", "en", "untranslated"),
        ("Please wait.", "please wait", "zh", "untranslated"),
        ("削除しますか。", "削除しますか。", "en", "untranslated"),
        ("削除しますか。", "削除しますか。", "zh", "untranslated"),
        ("天气晴朗。", "天气晴朗。", "zh", "untranslated"),
        ("The rain stopped.", "雨がやんだ。", "en", "swapped"),
        ("Library", "図書館", "en", "swapped"),
        ("雨停了。", "雨がやんだ。", "zh", "swapped"),
        ("雨がやんだ。", "雨停了。", "en", OTHER),
        ("雨がやんだ。", "비가 그쳤다.", "en", OTHER),
        ("雨がやんだ。", "Дождь кончился.", "en", OTHER),
        ("雨がやんだ。", "La pluie s'est arrêtée.", "en", OTHER),
        ("雨がやんだ。", "Es regnet nicht mehr.", "en", OTHER),
        ("雨がやんだ。", "The rain stopped.", "zh", OTHER),
        ("雨がやんだ。", "비가 그쳤다.", "zh", OTHER),
        ("我是学生", "I am a student.", "en", OTHER),
        ("這本書很貴。", "This book is expensive.", "en", OTHER),
        ("비가 그쳤다.", "The rain stopped.", "en", OTHER),
    ],
)
def test_a_pair_is_dropped_only_on_evidence(japanese, other, lang, expected):
    assert find_content_drop_reason((japanese, other), lang) == expected


def generate_lengths(row_count, *, mean=25, deviation=0.4):
    """The character counts of translations, with the noise of a real corpus."""
    generator = np.random.default_rng(0)
    japanese = generator.lognormal(np.log(mean), deviation, row_count)
    english = 2.3 * japanese * generator.lognormal(0, 0.25, row_count)
    return np.ceil([japanese, english]).astype(int).T


@pytest.mark.parametrize("offset", [1, -1, 7, 300])
@pytest.mark.parametrize("start, stop", [(700, 2000), (1100, 1700)])
def test_the_first_misaligned_row_is_located(offset, start, stop):
    lengths = generate_lengths(2000)
    lengths[start:stop, 1] = np.roll(lengths[:, 1], offset)[start:stop]
    assert find_misalignment(lengths) == pytest.approx(start, abs=15)


def test_a_corpus_that_is_shifted_throughout_is_misaligned_from_its_start():
    lengths = generate_lengths(200)
    lengths[:, 1] = np.roll(lengths[:, 1], 1)
    assert find_misalignment(lengths) < 10


def sort_lengths(compute_key):
    lengths = generate_lengths(20_000)
    return lengths[np.lexsort((lengths[:, 0], compute_key(lengths)))]


GLOSSARY = np.random.default_rng(1).integers((2, 3), (9, 20), (5000, 2))


@pytest.mark.parametrize(
    "lengths",
    [
        pytest.param(generate_lengths(20_000), id="sentences"),
        pytest.param(generate_lengths(20_000, deviation=0.05), id="similar lengths"),
        pytest.param(generate_lengths(0), id="empty"),
        pytest.param(GLOSSARY, id="glossary"),
        pytest.param(np.concatenate([generate_lengths(2000), GLOSSARY]), id="appended glossary"),
        pytest.param(sort_lengths(lambda lengths: lengths[:, 0]), id="sorted by Japanese"),
        pytest.param(sort_lengths(lambda lengths: lengths[:, 1]), id="sorted by English"),
        pytest.param(sort_lengths(lambda lengths: lengths.sum(axis=1)), id="sorted by sum"),
        pytest.param(np.tile([[10, 30], [20, 20], [15, 40], [15, 30]], (200, 1)), id="periodic"),
        pytest.param(np.full((500, 2), 9), id="constant"),
    ],
)
def test_an_aligned_corpus_is_accepted(lengths):
    assert find_misalignment(lengths) is None
