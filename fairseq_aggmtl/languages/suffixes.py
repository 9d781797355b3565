"""Model-written tables of the regular endings of nouns and adjectives, for finding terms.

An ending that also derives new words, as German -er does, is omitted.
"""

# Each group is the endings of a dictionary form ("-" for none), then those that replace them.
_CZECH = (
    "-: u e ě em y ů ům ech ům ov om och; a: y u ě e ou ám ách ami; o: a u ě e em; ý: á é ého ou"
)
_IBERIAN = "-: s es; ón: ones; z: ces; ão: ões ães; al: ais; el: éis; m: ns"
_ENDINGS = {
    "ca": "-: s os; a: es; ó: ons",
    "cs": _CZECH,
    "de": "-: e en es n s nen; e er es: e em en er es",
    "el": "ος: ου ο οι ων ους; α η: ας ης ες ων; ο: ου α ων",
    "es": _IBERIAN,
    "et": "-: d t s st le l lt ks ga de te",
    "fi": "-: n t a ä ssa ssä sta stä lla llä lta ltä lle ksi",
    "fr": "-: s x es; al: aux",
    "hi": "-: ों ें; ा: े ों; ी: ियाँ ियां ियों",
    "hu": "-: t k ok ek ot et at ban ben ba be ra re nak nek val vel; a: át ák ában; e: ét ék ében",
    "is": "-: inn in ið ar ir s um",
    "it": "o e: i; a: e; co: chi; go: ghi; ca: che; ga: ghe; io: i",
    "ko": "-: 은 는 이 가 을 를 의 에 에서 에게 와 과 도 로 으로 만 들 들이 들은 들을 입니다",
    "lt": "as: o ui ą u e ai ų us; a ė: os ės ai ą ę ų",
    "lv": "s: a am u ā i iem us; a e: as es ai u ā ām",
    "nl": "-: s en e",
    "pl": "-: a u em ie y i ów om ami ach; a: y i ę ą ami ach; o e: a u em; y: a e ego ej ym ych",
    "pt": _IBERIAN,
    "ro": "-: ul ului i ii e ele uri urile ilor; ă: a e i ei ii ele ile",
    "ru": "-: а у е ом ы и ов ам ами ах; а: ы и е у ой ам ами ах; я ь й: и я ю е ей ем ям ями ях; "
    "о е: а я у ю ом ем и ам ами ах; ый ий ой ая ое: ая ое ые ие ого ому ой ую ым им ом ых их",
    "sk": _CZECH,
    "sl": "-: a u om i e ov ih; a: e i o ah ami; o: a u om",
    "sv": "-: n t s en et ar er arna erna; a: or orna; e: ar arna",
}

# By language, the pairs of an inflected ending and the dictionary form's ending.
SUFFIX_RULES = {
    code: tuple(
        (ending.casefold(), base_ending.strip("-").casefold())
        for base_endings, endings in (group.split(":") for group in table.split(";"))
        for base_ending in base_endings.split()
        for ending in endings.split()
    )
    for code, table in _ENDINGS.items()
}
