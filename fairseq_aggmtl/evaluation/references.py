"""The one interpretation of a blank reference line, which all metrics share."""

from collections.abc import Sequence

References = Sequence[Sequence[str]]  # [reference files, sentences]


def group_references(references: References) -> list[list[str]]:
    """The references of each sentence. A blank line is an absent reference, not an empty one."""
    return [[line for line in row if line.strip()] for row in zip(*references, strict=True)]


def format_for_sacrebleu(references: References) -> list[list[str | None]]:
    """Reference streams with ``None`` for an absent reference.

    sacreBLEU needs one reference for each sentence, so a sentence with none gets an empty one.
    """
    rows = [row or [""] for row in group_references(references)]
    return [
        [row[index] if index < len(row) else None for row in rows]
        for index in range(len(references))
    ]


def format_reference_count(references: References) -> str:
    """The ``nrefs`` field of a signature, as sacreBLEU writes it."""
    counts = {max(len(row), 1) for row in group_references(references)}
    return f"nrefs:{counts.pop() if len(counts) == 1 else 'var'}"
