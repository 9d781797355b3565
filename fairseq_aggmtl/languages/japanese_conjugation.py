"""Conjugating a Japanese term for the text that a model wrote after its placeholder.

The model does not see the term. It treats the placeholder as a noun, as the noun of a する verb,
or as the stem of any verb or adjective, so the text after it only shows which form is meant.
"""

import re
from enum import Enum, auto
from typing import NamedTuple


class Conjugation(Enum):
    GODAN = auto()
    ICHIDAN = auto()
    KURU = auto()
    SURU = auto()
    I_ADJECTIVE = auto()
    NA_ADJECTIVE = auto()


class _Forms(NamedTuple):
    plain: str
    negative: str  # before ない
    continuative: str  # before ます
    past: str
    te: str
    conditional: str
    volitional: str
    passive: str  # before る
    causative: str  # before る
    potential: str  # before る
    imperative: str
    zu: str


_PAST = "た(?![いくちめ]|かっ|けれ|がっ|がる)"
_AFTER_CONTINUATIVE = (
    "ま[すしせ]|た[いく]|たかっ|たけれ|たが[っる]|ながら|なさ[いっ]|そう|やす|にく[いく]|すぎ|つつ"
)
_CASE_PARTICLE = "[をは]|が(?![、っる])"
_GENITIVE = "の(?![でにがはをかだよね。？！・」]|$)"
_NEGATIVE = "な(?:い|かっ|けれ|く|きゃ)"
# What the model wrote, which is removed, and the form that replaces it. The first match applies.
_VERB_ENDINGS = [
    (re.compile(pattern), form)
    for pattern, form in [
        (f"(?:を?し)?{_PAST}|だった|かった", "past"),
        (
            "(?:を?し)?て|くて|で(?=い[るたまてなくきっ]|くだ|下さ|くれ|しま|おく|み[るたてま]|から|[、もは])",
            "te",
        ),
        (f"(?:を?し)?(?={_AFTER_CONTINUATIVE})|を?し(?=[、始続終直])", "continuative"),
        (f"(?:を?し|く|では|じゃ)?(?={_NEGATIVE})", "negative"),
        ("(?:を?す|け)?れば|ば(?!かり)", "conditional"),
        ("を?しよう|よう(?=[。と]|$)|う(?=[。とか]|$)", "volitional"),
        ("を?され|られ|れ(?=[るたてまな])", "passive"),
        ("を?させ|せ(?=[るたてまな])", "causative"),
        ("が?(?:でき|出来)", "potential"),
        ("しろ|せよ", "imperative"),
        ("せず|ず(?![っつ])", "zu"),
        ("を?する|す(?=べ)|る|である", "plain"),
    ]
]
_COPULAS = {"です": "ます", "でした": "ました", "ではありません": "ません"}
_ADJECTIVE_ENDINGS = [
    (re.compile(pattern), i_ending, na_ending)
    for pattern, i_ending, na_ending in [
        ("(?:して(?:い)?|し)?ました|でした|かったです", "かったです", "でした"),
        ("(?:して(?:い)?|し)?ません|(?:では|じゃ|く)ありません", "くありません", "ではありません"),
        ("(?:して(?:い)?|し)?ます|い?です", "いです", "です"),
        (f"(?:し?てい|し|だっ|かっ)?{_PAST}", "かった", "だった"),
        (f"(?:し?てい|し|く|では|じゃ)?(?={_NEGATIVE})", "く", "では"),
        ("(?:す|け)?れば|ば(?!かり)", "ければ", "なら"),
        ("(?=すぎ|過ぎ|そう|さ[がをはにのでと]|が[っる])", "", ""),
        ("い?(?=だろう|でしょう|かも)", "い", ""),
        ("(?:し?てい|す)?る(?=[。！？」]|$)|[いだ]?(?=[。！？」]|$)", "い", "だ"),
        ("である", "い", "である"),
        ("して", "くして", "にして"),
        ("くて|て|で", "くて", "で"),
        ("[くに]", "く", "に"),
        ("[いだ](?=[がとねよなし]|から|けど|けれど)", "い", "だ"),
        (f"(?:し?てい|す)る|[いな](?!ら)|{_GENITIVE}", "い", "な"),
        (f"(?={_CASE_PARTICLE})", "いの", "なの"),
        ("(?=[とねよか]|なら)", "い", ""),
        ("(?=が|けど|けれど)", "い", "だ"),
        ("", "い", "な"),
    ]
]
# Only a verb's stem is followed by these.
_STEM_ENDING = re.compile(
    f"{_PAST}(?!っ|だ|び|ぶん)|て|ま[すしせ]|た[いく](?!さん)|る|られ|れば|{_NEGATIVE}"
)
# By a godan verb's last kana: those of its other stems, and its past.
_GODAN_ROWS = {
    row[0]: row[1:]
    for row in """うわいえおった くかきけこいた ぐがぎげごいだ すさしせそした つたちてとった
    ぬなにねのんだ ぶばびべぼんだ むまみめもんだ るらりれろった""".split()
}


def conjugate_term(
    term: str,
    conjugation: Conjugation,
    after: str,
    *,
    is_past: bool = False,
    precedes_verb: bool = False,
) -> tuple[str, str]:
    """``term``, which is in its dictionary form, and ``after``, changed to fit each other.

    ``is_past`` tells the だ of 読んだ from the copula. ``precedes_verb`` is set if ``after`` starts
    with another verb than する.
    """
    if conjugation in (Conjugation.I_ADJECTIVE, Conjugation.NA_ADJECTIVE):
        return _conjugate_adjective(term, conjugation, "に" * precedes_verb + after)
    forms = _list_verb_forms(term, conjugation)
    if is_past and re.match("だ(?![ろっ])", after):
        return forms.past, after[1:]
    for copula, ending in _COPULAS.items():
        if after.startswith(copula):
            return forms.continuative, ending + after.removeprefix(copula)
    for pattern, form in _VERB_ENDINGS:
        if match := pattern.match(after):
            return getattr(forms, form), after[match.end() :]
    is_purpose = after.startswith(("に行", "に来")) and conjugation is not Conjugation.SURU
    if precedes_verb or is_purpose or after.startswith("、"):
        return forms.continuative, after
    if re.match(f"{_CASE_PARTICLE}|も|に(?![は違つ])|{_GENITIVE}", after):  # the model wrote a noun
        if conjugation is Conjugation.SURU and len(term) > 3:
            return term[:-2], after
        return term, after[1:] if after[0] == "の" else "の" + after
    return term, re.sub("^(?:だ(?!ろ|け)|な(?![らど。]))", "", after)


def attach_noun(after: str, *, is_verbal: bool) -> str:
    """``after``, with the する that a noun needs if the model took it for a verb's stem."""
    # 意味ない is a noun without its particle.
    if not _STEM_ENDING.match(after) or (after.startswith("な") and not is_verbal):
        return after
    verb, after = conjugate_term("する", Conjugation.SURU, after)
    return verb + after


def _conjugate_adjective(term: str, conjugation: Conjugation, after: str) -> tuple[str, str]:
    pattern, i_ending, na_ending = next(row for row in _ADJECTIVE_ENDINGS if row[0].match(after))
    after = pattern.sub("", after, count=1)
    if conjugation is Conjugation.NA_ADJECTIVE:
        return term[:-1] + na_ending, after
    if re.search("(?:^|[がの]|っこ)いい$", term) and not i_ending.startswith("い"):
        term = term[:-2] + "よい"
    return term[:-1] + i_ending, after


def _list_verb_forms(verb: str, conjugation: Conjugation) -> _Forms:
    if conjugation is Conjugation.SURU:
        stem = verb[:-2]
        endings = "する し し した して すれば しよう され させ でき しろ せず"
    elif conjugation is Conjugation.KURU and verb.endswith("くる"):
        stem = verb[:-2]
        endings = "くる こ き きた きて くれば こよう こられ こさせ こられ こい こず"
    elif conjugation is Conjugation.GODAN:
        stem, row = verb[:-1], _GODAN_ROWS[verb[-1]]
        a, i, e, o = tuple(row[:4])
        past = "った" if re.search("(?:行|逝|^い|[てで]い)く$", verb) else row[4:]
        past = "うた" if verb.endswith(("問う", "請う", "乞う")) else past
        te = past[0] + ("て" if past[1] == "た" else "で")
        endings = f"{verb[-1]} {a} {i} {past} {te} {e}ば {o}う {a}れ {a}せ {e} {e} {a}ず"
    else:
        stem = verb[:-1]
        imperative = "い" if conjugation is Conjugation.KURU else "ろ"
        endings = f"る - - た て れば よう られ させ られ {imperative} ず"
    forms = _Forms(*(stem + ending.strip("-") for ending in endings.split()))
    if re.search("(?:^|[がに])ある$", verb):
        return forms._replace(negative=verb[:-2])
    if verb.endswith(("くださる", "下さる", "なさる", "いらっしゃる", "おっしゃる")):
        return forms._replace(continuative=stem + "い")
    return forms
