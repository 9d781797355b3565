"""A generated corpus that a small model can learn in seconds. Its words are model-written."""

import itertools
import random

SUBJECTS = [
    ("猫", "the cat", "猫", "die Katze"),
    ("犬", "the dog", "狗", "der Hund"),
    ("先生", "the teacher", "老师", "der Lehrer"),
    ("医者", "the doctor", "医生", "der Arzt"),
    ("学生", "the student", "学生", "der Student"),
    ("トム", "Tom", "汤姆", "Tom"),
]
ADJECTIVES = [
    ("", "", "", ""),
    ("赤い", "red ", "红色的", "rote "),
    ("古い", "old ", "旧的", "alte "),
    ("白い", "white ", "白色的", "weiße "),
]
OBJECTS = [
    ("本", "book", "书", "das {}Buch"),
    ("車", "car", "车", "das {}Auto"),
    ("箱", "box", "箱子", "die {}Kiste"),
    ("机", "desk", "桌子", "das {}Pult"),
    ("魚", "fish", "鱼", "die {}Forelle"),
]
VERBS = [
    ("買った", "bought", "买了", "kaufte {}"),
    ("買わなかった", "didn't buy", "不买", "kaufte {} nicht"),
    ("見た", "saw", "看了", "sah {}"),
    ("見ます", "will see", "要看", "wird {} sehen"),
    ("売った", "sold", "卖了", "verkaufte {}"),
    ("探している", "is looking for", "在找", "sucht {}"),
]


def _generate_sentences():
    for subject, adjective, noun, verb in itertools.product(SUBJECTS, ADJECTIVES, OBJECTS, VERBS):
        english = f"{subject[1]} {verb[1]} the {adjective[1]}{noun[1]}."
        german = f"{subject[3]} {verb[3].format(noun[3].format(adjective[3]))}."
        yield {
            "ja": f"{subject[0]}は{adjective[0]}{noun[0]}を{verb[0]}。",
            "en": english[0].upper() + english[1:],
            "zh": f"{subject[2]}{verb[2]}{adjective[2]}{noun[2]}。",
            "de": german[0].upper() + german[1:],
        }


_SENTENCES = list(_generate_sentences())
random.Random(0).shuffle(_SENTENCES)
SPLITS = {
    "dev": _SENTENCES[:30],
    "test": _SENTENCES[30:60],
    "mono": _SENTENCES[60:160],
    "train": _SENTENCES[160:],
}


def get_lines(split, lang):
    return [row[lang] for row in SPLITS[split]]


def write_lines(path, texts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{text}\n" for text in texts).encode())
    return path


def write_corpus(directory):
    for split, lang in itertools.product(SPLITS, ("ja", "en", "zh", "de")):
        write_lines(directory / f"{split}.{lang}", get_lines(split, lang))
    return directory
