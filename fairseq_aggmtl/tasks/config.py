"""The flags of ``--task agg_multitask``."""

from dataclasses import dataclass
from typing import Any, List, Optional

from fairseq.dataclass import FairseqDataclass
from omegaconf import II, DictConfig, OmegaConf

from fairseq_aggmtl.training.config import flag


@dataclass
class MultitaskConfig(FairseqDataclass):
    data: Optional[str] = flag(None, "a data directory; for fairseq-interactive, a run will do")

    aux_tasks: str = flag(
        "st-jj,st-fj", "auxiliary tasks among st-jj, st-fj, im and your own, or none"
    )
    aux_ratio: float = flag(0.5, "auxiliary examples for each translation example")
    task_weights: Optional[str] = flag(
        None, "a weight for each task, such as mt-jf=1,mt-fj=1,im=0.1; replaces the two flags above"
    )
    aux_fade_epochs: int = flag(
        0, "lower the auxiliary weights evenly to zero over this many epochs"
    )
    directions: str = flag("both", "both, or a list of directions such as ja-en,ja-zh")
    language_shares: Optional[str] = flag(
        None,
        "each language's constant share of the examples, such as en=0.7,zh=0.3 (default: a small "
        "language is upsampled, and more so towards the end of the schedule)",
    )
    length_scale: float = flag(
        1.0, "multiplies the number of updates that our schedules derive from the data"
    )

    corpora: Optional[str] = flag(None, "train on these only, as NAME[=WEIGHT],... (default: all)")
    synthetic: str = flag("none", "use synthetic corpora as back or forward translation, or both")
    synthetic_ratio: Optional[float] = flag(
        None, "synthetic examples for each real one (default: the corpora are simply added)"
    )
    monolingual: bool = flag(False, "also train st-jj on the monolingual Japanese corpora")

    transforms: Optional[str] = flag(
        None, "change training examples at batch time, as NAME[=RATE],... (default: placeholders)"
    )
    no_text_processing: bool = flag(
        False,
        "do not teach the model placeholders; in fairseq-interactive, translate each line as it is",
    )

    no_task_tag: bool = flag(False, "leave out <MT>, <ST> and <IM>")
    no_language_tag: bool = flag(False, "leave out the target language's tag")
    no_style_tag: bool = flag(False, "leave out the corpora's style tags")
    no_origin_tag: bool = flag(False, "do not tell real examples from synthetic ones")
    split_origin_tag: bool = flag(False, "tag back- and forward-translation differently")
    default_style: Optional[str] = flag(
        None, "the style to translate in, such as ja-en=news,en-ja=house (default: that of train)"
    )

    eval_beam: int = flag(1, "the beam for dev BLEU")
    autocast: str = flag("auto", "compute in bfloat16: on, off, or auto (where it is faster)")

    source_lang: Optional[str] = flag(None, "the language to decode from", argparse_alias="-s")
    target_lang: Optional[str] = flag(
        None, "the language to decode to, or stem", argparse_alias="-t"
    )
    style: Optional[str] = flag(None, "decode in this style")
    stopping_rule: Optional[str] = flag(
        None, "when the search of a sentence ends: lookahead (the default), exact or fairseq"
    )
    ja_dict: Optional[str] = flag(None, "where the data's MeCab dictionary is, if it has moved")

    save_dir: str = II("checkpoint.save_dir")
    update_freq: List[int] = II("optimization.update_freq")
    num_shards: int = II("dataset.num_shards")
    shard_id: int = II("dataset.shard_id")


@dataclass
class ScorerConfig(FairseqDataclass):
    target_lang: Optional[str] = II("task.target_lang")


def get_global_option(task_config: Any, key: str) -> Any:
    """An option outside the task's own, such as ``generation.beam``; ``None`` outside fairseq."""
    if not isinstance(task_config, DictConfig):
        return None
    return OmegaConf.select(task_config._get_root(), key)
