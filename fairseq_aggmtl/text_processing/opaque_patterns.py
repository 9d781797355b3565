"""The regular expressions that recognize each type of opaque span."""

import functools
import re

from fairseq_aggmtl.languages.scripts import HAN, KANA, LATIN_LETTERS
from fairseq_aggmtl.languages.tokens import CONTINUES, JOIN, LOWER, SPACE
from fairseq_aggmtl.text_processing.identifiers import FILE_EXTENSIONS
from fairseq_aggmtl.text_processing.spans import MASK_CHARACTERS

_ALNUM = f"0-9{LATIN_LETTERS}"
_NOUN = f"{HAN}ァ-ヺーｦ-ﾟ\u3099\u309a"  # without hiragana, the script of particles
_WORD_START = f"(?<![{_ALNUM}_])"
_WORD_END = f"(?![{_ALNUM}_])"
_EXTENSION = rf"\.(?i:{'|'.join(sorted(FILE_EXTENSIONS))}){_WORD_END}"

# Every repetition is bounded, possessive or consumed by a match, so that a scan takes linear time.
_URL_CHARACTER = rf"[{_ALNUM}_.~:/?#@!$&*+,;=%|{{}}-]"
_URL_TAIL = (
    rf"(?:{_URL_CHARACTER}|\({_URL_CHARACTER}*+\)|\[\w{{0,20}}\]|'(?=[{_ALNUM}]+[_/])"
    rf"|(?<=[/=])[{_NOUN}]++(?=[/&][{_ALNUM}]|{_EXTENSION})|(?<=/wiki/)[{_NOUN}]++)*"
    r"(?<![.,;:!?*|])"
)
_URL = (
    rf"(?:[A-Za-z][A-Za-z0-9+]{{1,15}}://|(?i:www\.|mailto:)|tel:|urn:)"
    rf"(?=[\w/+\[{{%$]){_URL_TAIL}"
    r"|(?:(?:[A-Za-z0-9-]{1,63}+\.){1,6}(?:[a-z]{2,12}|[A-Z]{2,12})|localhost|(?:\d{1,3}\.){3}\d+)"
    rf"(?=/|:\d|\?\w+=){_URL_TAIL}"
)
_EMAIL = (
    rf"[{_ALNUM}_](?:[{_ALNUM}_.%+-]|'(?=[A-Za-z])){{0,63}}+@[{_ALNUM}-]++(?:\.[{_ALNUM}-]++)*+"
)
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_HEX = "[0-9A-Fa-f]"
_IP_ADDRESS = (
    rf"(?:(?:{_OCTET}\.){{3}}{_OCTET}|(?:{_HEX}{{1,4}}:){{5,7}}{_HEX}{{1,4}}"
    rf"|(?:{_HEX}{{1,4}}:){{1,6}}(?::{_HEX}{{1,4}}){{1,6}}|::1)(?!\.?[{_ALNUM}_])"
)
_FILE_NAME = rf"(?:[{_NOUN}{_ALNUM}_-]{{1,60}}+{_EXTENSION}|[{_ALNUM}_.*~$%{{}}+-]*(?<!\.))"
_PATH = (
    r"(?:[A-Za-z]:[\\/]|\\\\(?=\w)|(?<![.A-Za-z])\.\.?[\\/]|~/|%\w{1,40}%\\|\$[A-Za-z_]{1,40}/"
    rf"|(?<![{_ALNUM}./<)）])/(?=[A-Za-z_.][\w.-])"
    rf"(?:(?<![{_NOUN}]/)|(?=[{_ALNUM}_.-]{{1,60}}+/)))"
    rf"(?:[{_NOUN}{_ALNUM}_.$%{{}}+-]{{1,60}}+(?: [A-Z(][\w()]{{0,20}}+){{0,3}}[\\/])*+{_FILE_NAME}"
    rf"|(?:[{_ALNUM}_-]{{1,60}}+\\){{1,20}}[{_ALNUM}_-]{{1,60}}+{_EXTENSION}"
    rf"|(?<![{_NOUN}])(?![{_NOUN}]{{1,60}}+[A-Za-z]{{2}})[{_NOUN}{_ALNUM}_-]{{1,60}}+"
    rf"(?:{_EXTENSION}){{1,3}}+(?!\.[{_ALNUM}])"
    rf"|\*\.[{_ALNUM}]{{1,8}}{_WORD_END}|(?<![{_ALNUM}_.)”」])(?<![\w.?!][\"'])"
    rf"\.(?:[a-z][{_ALNUM}_.-]*[{_ALNUM}]|NET{_WORD_END})"
)
_PHONE_NUMBER = (
    r"(?:\+\d{1,3}(?:[ .-]?\(\d{1,4}\))?(?:[ .-]?\d){7,12}|\(\d{2,4}\) ?\d{2,4}[ -]\d{4}"
    r"|0\d{1,4}(?:[ ー-]\d{2,4}[ ー-]|[(（]\d{1,4}[)）])\d{3,4}|〒 ?\d{3}[ー-]?\d{4}"
    r"|\d{3}[.-]\d{3}[.-]\d{4}|\d{3,5}-0\d{3}|\d{1,6}(?:-\d{1,7}){3,7})"
    rf"(?![.-]?[{_ALNUM}_])"
)
_HANDLE = (
    rf"{_WORD_START}(?:@[{_ALNUM}_]++(?:[./@-][{_ALNUM}_]++)*+"
    rf"|#(?!\d\d?(?![{_ALNUM}]))(?:\d++{_WORD_END}|\w{{1,30}}+(?!\S)"
    rf"|[{_NOUN}{_ALNUM}_]++(?:-\d++)*+))"
)
_FLAG = (
    rf"(?<![!#-&*-Z_a-z])(?<![\w.,?!]\")"
    rf"(?:--[A-Za-z][{_ALNUM}_]*+(?:-[{_ALNUM}]++)*+(?:={_URL_TAIL})?(?!--)"
    r"|(?<=[^ァ-ヺ])-(?:[a-z]{1,2}|[B-HJ-Z])(?![!-&*+/-9A-Za-z'-]))"
)
_PRINTF_FLAGS = r"%(?:\d\$|\(\w{1,40}\))?[-+#0']{0,2}\d{0,2}(?:\.[\d*]{1,2})?(?:ll?|h|z)?"
_NUMBER_FIELD = (
    rf"(?<![\d%]){_PRINTF_FLAGS}(?:[dDf]|[iueEgF](?![A-Za-z]))(?:%%)?"
    r"|\$?\{\w{0,40}(?::[^{}\s]{0,12}[,_dfn%]|:[NFD]\d?|, ?number[^{}]{0,30})\}"
    rf"|\$?(?P<braces>\{{)?\{{ ?(?i:n|num|number|amount|total|num_\w{{1,30}}|(?:\w{{1,30}}_)?count)"
    r" ?\}(?(braces)\})|\$?\{[a-z]{1,30}Count\}"
)
_FIELD = (
    rf"%[A-Za-z_]\w{{1,40}}%(?![a-z])|(?<![\d%]){_PRINTF_FLAGS}(?:[s@]|[SrcxXpvq](?![A-Za-z]))"
    rf"|(?<![\d%])%\d{_WORD_END}|%%|{_WORD_START}\$(?:[A-Za-z_][{_ALNUM}_]++|\(\w{{1,40}}\))"
    r"|[$%#]?\{\{\{?[^{}]{1,80}\}\}\}?|\$\{[^{}]{1,80}\}"
    r"|[%#]?\{[^{}\s]{0,60}\}|\{ \$?[\w.-]{1,60} \}"
    r"|\{\w{1,40}, ?(?:plural|select|date|time)"
    r"(?:[^{}]|\{(?:[^{}]|\{\w{1,40}\}){0,200}+\}){0,200}+\}"
    r"|<%=[^<>]{1,80}%>"
)
_ENTITY = r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#\d{1,7}|#[xX][0-9A-Fa-f]{1,6});"
_INLINE_CODE = (
    rf"{_WORD_START}(?P<ticks>`{{1,3}}+)(?!\w{{1,30}}' )[^`]{{1,300}}+(?P=ticks){_WORD_END}"
    r"|<(?P<code>code|kbd)>[^<]{1,300}+</(?P=code)>"
)
_INTERNAL_SYMBOLS = rf"(?:[{SPACE}{JOIN}{LOWER}\u2800-\u28ff{MASK_CHARACTERS}]|{CONTINUES})++"

# An attribute without a value must be a known one, or "a <b and c> d" would be a tag.
_ATTRIBUTE = (
    r"""\s++(?:[\w:@.-]{1,40}+\s*+=\s*+(?:\\?"[^"]{0,2000}+"|'[^']{0,2000}+'|[^\s<>]{1,2000}+)"""
    r"|(?i:disabled|checked|selected|required|readonly|hidden|controls|download|open|async|defer))"
)
_TAG = (
    rf"</?(?P<element>[A-Za-z][\w:-]{{0,40}}+|\d\d?)(?:[.=][^<>]{{1,60}}+)?(?:{_ATTRIBUTE}){{0,30}}+"
    r"\s*+/?>|<(?P<voice>v|lang)[ .][^<>]{1,60}+>"
    r"|\[/?(?P<bbcode>(?i:[bius]|url|img|color|size|font|quote|code|list|center|spoiler))"
    r"(?:=[^\[\]]{1,500}+)?\]"
)
_LINK_TARGET = r"\]\((?:[^\s()]|\([^\s()]{0,100}+\)){1,2000}+(?: \"[^\"]{0,100}\")?\)"
_MARKUP = (
    r"<(?P<native>ph|bpt|ept|it)\b[^<>]{0,200}+(?<!/)>[^<]{0,500}+</(?P=native)>"
    r"|<!--[^<>]{0,500}?-->|<[?!][A-Za-z][^<>]{0,200}+>|<[\d:.]{5,13}>|\{\\[^{}]{1,200}+\}"
    r"|\{%[^{}]{1,200}%\}|&nbsp;|&lt;/?[A-Za-z][^&<>]{0,200}+&gt;"
    r"|\[\^?\d{1,3}\](?!\()|\[\*\]"
    r"|(?:\\(?:u[0-9A-Fa-f]{4}|x[0-9A-Fa-f]{2}|[nrtN]))++"
)
_PICTOGRAPH = (
    "©®™※♪〠〽㊗㊙\u2190-\u21e8\u21ea-\u21ff\u231a-\u23ff\u2460-\u24ff\u25a0-\u25ca\u25cc-\u25ee"
    "\u2600-\u27bf\u2934\u2935\u2b00-\u2bff\ue000-\uf8ff\U0001f000-\U0001faff"
)
_EMOJI = (
    rf"(?:(?:[0-9#*]\ufe0f?\u20e3|[{_PICTOGRAPH}]|[‼⁉ℹ〰](?=\ufe0f))"
    "[\ufe0e\ufe0f\u200d\u20e3\U000e0020-\U000e007f]*+)++"
)
_FACE_PART = "＾^_´｀`ω∀Дд▽∇≧≦°ﾟ゜◕‿･・;；><＞＜╹ᴗᗜˊˋ˘≖ಠ"
_EMOTICON = (
    rf"(?<![{_ALNUM}:;(])(?:[:;=]['-]?(?:\)(?:\)\)++)?|(?<=-)\(|\(++(?!\w|[“「\"])|[DPp])|:-?[/|O](?!\S)|</?3++|[xX]D(?!\S))"
    rf"(?![{_ALNUM}])(?!\.\d)|(?<=[a-z]):-?\)(?!\S)|{_WORD_START}:[a-z][a-z0-9_+-]{{1,30}}:(?!/){_WORD_END}"
    rf"|\^[_.o-]?\^;?|{_WORD_START}(?:[T;>oO-]_+[T;<oO-]|>\.<|orz){_WORD_END}"
    rf"|¯\\_\(ツ\)_/¯|(?:[\\＼ヽヾ٩]|{_WORD_START}[mo])?[(（](?=[^()（）]{{0,12}}[{_FACE_PART}])"
    rf"(?:[{_FACE_PART}]|[^\w()（）]|(?<![^\W_])[oOTvxﾉノ艸人](?![^\W_])){{2,14}}[)）]"
    rf"(?:[/ﾉ۶]|ノ(?![ァ-ヺー])|[mobv]{_WORD_END})?"
)
_WORD = (
    rf"_*+[{_ALNUM}]++(?:(?:[-./+=]_*+|_++|&(?:amp;)?(?!\w{{2,8}};)|::|->)[{_ALNUM}]++)*+"
    rf"(?:\(\)|\+\+\d*+|_(?=[{{%$])|(?<=\b[A-G])#|(?<=[^\x00-\x7f][A-G])#)?"
)
_EMPHASIS = rf"\*{{1,3}}+|~~|{_WORD_START}__?(?=[^\s_][^_]{{0,200}}+__?{_WORD_END})|__?{_WORD_END}"
_UNDERSCORES = (
    r"_{3,}+|__(?:[a-z]{1,30}|[A-Z]{1,30})__(?:\.\w++|\(\))?"  # a blank to fill in, or __init__
)
# The day of a German date has the form of a list number.
_ORDINAL_DATE = (
    r"\d\d?\.\s(?:Januar|Februar|März|April|Mai|Ju[nl]i|August|Oktober|(?:Sept|Nov|Dez)ember)\b"
)
BULLET = re.compile(
    rf"(?!\s*+{_ORDINAL_DATE})"
    r"\s*+((?:(?:[-*+–—]\s(?:\[[ xX]\]\s)?|[-–—](?=[A-Z¿¡\"]|[^\x00-\u2fff])"
    r"|[•‣◦▪●○■□◆◇·・･](?![・･○\ufe0e\ufe0f])"
    r"|#{1,6}\s|[>＞]++(?![_.\d])|\d{1,3}(?:\.\d{1,2}){0,3}[.)）](?:\s|(?=[^\x00-\u2fff]))"
    r"|[(（](?:\d{1,3}|[A-Za-z]|[ivx]{2,4})[)）]|(?:[A-Za-z]|[ivx]{2,4})\)\s|[a-h]\.\s)\s*+){1,4})"
)
_SPEAKER_DASH = r"(?<=[.?!。？！] )- (?=[^a-z\d])"

# The first rule that matches at an offset wins.
_RULES = {
    "inline_code": _INLINE_CODE,
    "markup": _MARKUP,
    "tag": _TAG,
    "link_start": rf"!?\[(?=[^\[\]]{{0,300}}+{_LINK_TARGET})",
    "link_end": _LINK_TARGET,
    "address": rf"<(?:{_URL}|{_EMAIL})>|{_URL}|{_EMAIL}|{_IP_ADDRESS}",
    "symbol": rf"{_EMOJI}|{_EMOTICON}|{_SPEAKER_DASH}",
    "path": _PATH,
    "number_field": _NUMBER_FIELD,
    "name": "|".join(
        [_INTERNAL_SYMBOLS, _FIELD, _ENTITY, _PHONE_NUMBER, _HANDLE, _FLAG, _UNDERSCORES]
    ),
    "emphasis": _EMPHASIS,
    "word": _WORD,
}

# What every span but a bullet contains. Most lines have no match, and need no scan.
EVIDENCE = re.compile(
    rf"[^{LATIN_LETTERS}{KANA}{HAN}\u0370-\u1fff\uac00-\ud7af\s,'\"!?’‘“”、。，！？「」『』ー…]"
    r"(?<![.](?![\w\\/]))(?<![a-z]-(?=[a-z]))|[A-Z](?<=[a-z].)|[a-z](?<=[A-Z]{3}.)|D(?<=XD)|orz"
)
# The words that can start no span are skipped without trying each rule.
_PLAIN_TEXT = (
    rf"(?:[\s,、。ぁ-ゖ]|(?!orz)[A-Z]?[a-z]++(?=[ ,])|[{_NOUN}]{{1,20}}+(?=[ぁ-ゖ、。]))++"
)


@functools.cache
def compile_scanner() -> re.Pattern[str]:
    """One pattern with a named group for each rule, compiled at its first use."""
    rules = {"plain": _PLAIN_TEXT, **_RULES}
    return re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in rules.items()))
