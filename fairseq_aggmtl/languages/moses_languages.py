"""The other languages for which Moses has rules, one row each."""

from fairseq_aggmtl.languages.function_words import FOREIGN_WORDS
from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.moses import MosesTokenizer, SpacingRule
from fairseq_aggmtl.languages.normalization import SpacedNormalizer
from fairseq_aggmtl.languages.numerals import get_numeral_system
from fairseq_aggmtl.languages.scripts import LATIN, Script
from fairseq_aggmtl.languages.sentences import SentenceSplitter, load_moses_rules

_CYRILLIC = Script("Cyrillic", "\u0400-\u052f", ("cyrl",), has_case=True)
_GREEK = Script("Greek", "\u0386\u0388-\u03ff\u1f00-\u1fff", ("grek",), has_case=True)
_HANGUL = Script("Hangul", "\u1100-\u11ff\u3131-\u318e\uac00-\ud7af", ("kore", "hang"))
_DEVANAGARI = Script("Devanagari", "\u0900-\u0963\u0970-\u097f", ("deva",))
_BENGALI = Script("Bengali", "\u0980-\u09ff", ("beng",))
_MANIPURI = Script("Bengali or Meetei Mayek", "\u0980-\u09ff\uabc0-\uabff", ("beng", "mtei"))
_GURMUKHI = Script("Gurmukhi", "\u0a00-\u0a7f", ("guru",))
_GUJARATI = Script("Gujarati", "\u0a80-\u0aff", ("gujr",))
_ODIA = Script("Odia", "\u0b00-\u0b7f", ("orya",))
_TAMIL = Script("Tamil", "\u0b80-\u0bff", ("taml",))
_TELUGU = Script("Telugu", "\u0c00-\u0c7f", ("telu",))
_KANNADA = Script("Kannada", "\u0c80-\u0cff", ("knda",))
_MALAYALAM = Script("Malayalam", "\u0d00-\u0d7f", ("mlym",))

# Moses splits at these inside a word: apostrophes, Catalan's middle dot, invisible marks.
_WORD_INTERNAL = "/'’·\xad\u200c\u200d"
_CLOSING = [*".,;:!?%)]}…।॥」』）、。", "..", "...", "...."]
_OPENING = "([{¿¡#「『（"


def _define_language(
    code: str,
    name: str,
    aliases: str,
    script: Script = LATIN,
    *,
    quotes: str = "“” ‘’ «»",
    spaced_punctuation: str = "",
    has_elision: bool = False,
    question_mark: str = "?",
) -> Language:
    """``quotes`` are pairs of an opening and a closing mark, the usual pair first.

    ``spaced_punctuation`` is written with a space on both sides, as in French.
    """
    pairs = quotes.split()
    spacing = SpacingRule(
        no_space_before=frozenset([*_CLOSING, *_WORD_INTERNAL, *(pair[1] for pair in pairs)])
        - set(spaced_punctuation),
        no_space_after=frozenset([*_OPENING, *_WORD_INTERNAL, *(pair[0] for pair in pairs)]),
        symmetric_quotes=frozenset(['"', *(pair[0] for pair in pairs if pair[0] == pair[1])]),
        has_elision=has_elision,
    )
    tokenizer = MosesTokenizer(code, spacing)
    splitter = SentenceSplitter(
        lambda: load_moses_rules(code, FOREIGN_WORDS), extra_terminators=question_mark
    )
    return Language(
        code=code,
        name=name,
        aliases=aliases.split(),
        script=script,
        tokenize=tokenizer.tokenize,
        detokenize=tokenizer.detokenize,
        normalize_text=SpacedNormalizer('""' if pairs[0] == "“”" else pairs[0]).normalize,
        split_sentences=splitter.split,
        opening_punctuation="\"'([“‘„‚«»‹›”¿¡-–—",
        numerals=get_numeral_system(code),
        tokenizer_name="moses",
    )


_LOW_HIGH = "„“ ‚‘ »«"
_LOW_RIGHT = "„” «»"
_NORDIC = "”” »»"

MOSES_LANGUAGES = (
    _define_language("as", "Assamese", "asm アッサム語 অসমীয়া", _BENGALI),
    _define_language("bn", "Bengali", "ben bangla ベンガル語 বাংলা", _BENGALI),
    _define_language("ca", "Catalan", "cat català カタルーニャ語"),
    _define_language(
        "cs", "Czech", "ces cze čeština チェコ語", quotes=_LOW_HIGH, spaced_punctuation="%"
    ),
    _define_language(
        "de",
        "German",
        "deu ger deutsch ドイツ語 独語 独文 独訳",
        quotes=_LOW_HIGH,
        spaced_punctuation="%",
    ),
    _define_language("el", "Greek", "ell gre ελληνικά ギリシャ語", _GREEK, question_mark=";"),
    _define_language("es", "Spanish", "spa español スペイン語"),
    _define_language("et", "Estonian", "est eesti エストニア語", quotes=_LOW_HIGH),
    _define_language(
        "fi", "Finnish", "fin suomi フィンランド語", quotes=_NORDIC, spaced_punctuation="%"
    ),
    _define_language(
        "fr",
        "French",
        "fra fre français フランス語 仏語 仏文 仏訳",
        quotes="“”",
        spaced_punctuation=";:!?%",
        has_elision=True,
    ),
    _define_language("ga", "Irish", "gle gaeilge アイルランド語"),
    _define_language("gu", "Gujarati", "guj グジャラート語 ગુજરાતી", _GUJARATI),
    _define_language("hi", "Hindi", "hin ヒンディー語 हिन्दी हिंदी", _DEVANAGARI),
    _define_language("hu", "Hungarian", "hun magyar ハンガリー語", quotes="„” »«"),
    _define_language("is", "Icelandic", "isl ice íslenska アイスランド語", quotes=_LOW_HIGH),
    _define_language("it", "Italian", "ita italiano イタリア語", has_elision=True),
    _define_language("kn", "Kannada", "kan カンナダ語 ಕನ್ನಡ", _KANNADA),
    _define_language("ko", "Korean", "kor 한국어 韓国語 朝鮮語", _HANGUL),
    _define_language("lt", "Lithuanian", "lit lietuvių リトアニア語", quotes=_LOW_HIGH),
    _define_language("lv", "Latvian", "lav lvs latviešu ラトビア語"),
    _define_language("ml", "Malayalam", "mal マラヤーラム語 മലയാളം", _MALAYALAM),
    _define_language("mni", "Manipuri", "meitei マニプリ語", _MANIPURI),
    _define_language("mr", "Marathi", "mar マラーティー語 मराठी", _DEVANAGARI),
    _define_language("nl", "Dutch", "nld dut nederlands オランダ語", quotes="“” „” ‘’"),
    _define_language("or", "Odia", "ori ory oriya オリヤー語 ଓଡ଼ିଆ", _ODIA),
    _define_language("pa", "Punjabi", "pan パンジャーブ語 ਪੰਜਾਬੀ", _GURMUKHI),
    _define_language("pl", "Polish", "pol polski ポーランド語", quotes=_LOW_RIGHT),
    _define_language("pt", "Portuguese", "por português ポルトガル語"),
    _define_language("ro", "Romanian", "ron rum română ルーマニア語", quotes=_LOW_RIGHT),
    _define_language("ru", "Russian", "rus русский ロシア語 露語", _CYRILLIC, quotes="«» „“"),
    _define_language(
        "sk", "Slovak", "slk slo slovenčina スロバキア語", quotes=_LOW_HIGH, spaced_punctuation="%"
    ),
    _define_language("sl", "Slovenian", "slv slovene slovenščina スロベニア語", quotes=_LOW_HIGH),
    _define_language(
        "sv", "Swedish", "swe svenska スウェーデン語", quotes=_NORDIC, spaced_punctuation="%"
    ),
    _define_language("ta", "Tamil", "tam タミル語 தமிழ்", _TAMIL),
    _define_language("tdt", "Tetum", "tet tetun テトゥン語"),
    _define_language("te", "Telugu", "tel テルグ語 తెలుగు", _TELUGU),
)
