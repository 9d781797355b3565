"""The plain text of a TMX or XLIFF segment, without its inline formatting codes."""

import html
import re
from xml.etree.ElementTree import Element

# These elements contain the original document's markup, not text.
_PAIRED_CODES = frozenset({"bpt", "ept", "it", "bx", "ex", "sc", "ec"})
_STANDALONE_CODES = frozenset({"ph", "x", "ut", "cp"})
_BLOCK_MARKUP = re.compile(r"</?(?:br|p|div|li|td|th|tr|h[1-6])\b", re.IGNORECASE)
_CHARACTER_MARKUP = re.compile(
    r"</?(?:[abisu]|em|strong|span|font|su[bp]|cf|wbr)\b|&shy;", re.IGNORECASE
)
_ENTITY = re.compile(r"&#?\w{1,10};")

_BOUNDARY = "\0"  # cannot occur in XML
_SPACED_LETTER = r"[^\W_\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef]"  # of a script with spaces
_BOUNDARY_BETWEEN_WORDS = re.compile(
    rf"(?<={_SPACED_LETTER}|[.,:;!?)%”\u0900-\u0d7f])\0+(?={_SPACED_LETTER}|[(“„«])"
)


def extract_text(segment: Element | None) -> str:
    """A code that separates two words becomes a space; Japanese and Chinese need none."""
    if segment is None:
        return ""
    if not len(segment):
        return segment.text or ""
    parts = []
    stack: list[Element | str] = [segment]
    while stack:
        node = stack.pop()
        if isinstance(node, str):
            parts.append(node)
        elif node.tag in _PAIRED_CODES or node.tag in _STANDALONE_CODES:
            parts.append(_render_code(node))
        elif node.get("mtype") != "x-sdl-deleted":  # a tracked deletion in Trados
            parts.append(node.text or "")
            for child in reversed(node):
                stack += child.tail or "", child
    text = _BOUNDARY_BETWEEN_WORDS.sub(" ", "".join(parts)).replace(_BOUNDARY, "")
    return re.sub(" {2,}", " ", text)


def _render_code(code: Element) -> str:
    markup = (code.text or "").strip()
    if _BLOCK_MARKUP.search(markup):
        return _BOUNDARY
    if code.tag in _PAIRED_CODES or _CHARACTER_MARKUP.match(markup):
        return ""
    return html.unescape(markup) if _ENTITY.fullmatch(markup) else _BOUNDARY
