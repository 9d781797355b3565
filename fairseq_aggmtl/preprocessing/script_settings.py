"""The pre-tokenizer's settings that follow from a language's training text: script and widths."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.languages.widths import WidthClass
from fairseq_aggmtl.preprocessing.scan import CorpusScan
from fairseq_aggmtl.readers.variants import list_variants
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.utils.progress import print_note


def add_script_settings(
    pre_tokenizer: PreTokenizer,
    scans: Mapping[str, CorpusScan],
    fixed_streams: Collection[str] = (),
) -> PreTokenizer:
    """``scans`` are by language code. The widths of ``fixed_streams`` stay as they are."""
    pre_tokenizer = pre_tokenizer.add_variants([_select_variant(*item) for item in scans.items()])
    if not pre_tokenizer.text_processing:
        return pre_tokenizer
    selected = _select_full_width(scans.values())
    full_width = {stream: each for stream, each in selected.items() if stream not in fixed_streams}
    return replace(pre_tokenizer, full_width={**pre_tokenizer.full_width, **full_width})


def _select_variant(code: str, scan: CorpusScan) -> str:
    """The commonest variant in ``scan``, if the language has variants and ``code`` is not one."""
    if not (variants := list_variants(code)):
        return code
    counts, selected = scan.variant_counts, get_language(code)
    if not selected.is_variant:
        selected = max(variants, key=lambda variant: counts[variant.code])
    converted_count = counts.total() - counts[selected.code]
    print_note(
        f"{selected.stream} is written as {selected.name} ({selected.code}); "
        f"{converted_count:,} of {len(scan.keys):,} training lines were in another script"
    )
    return selected.code


def _select_full_width(scans: Iterable[CorpusScan]) -> dict[str, list[WidthClass]]:
    """By stream, the classes that ``scans`` have more often at full width than in ASCII."""
    counts = sum((scan.width_counts for scan in scans), Counter())
    full_width: dict[str, list[WidthClass]] = {}
    for (stream, width_class, is_full_width), count in sorted(counts.items()):
        if is_full_width and count > counts[stream, width_class, False]:
            full_width.setdefault(stream, []).append(width_class)
    return full_width
