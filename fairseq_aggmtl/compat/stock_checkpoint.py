"""Validates a checkpoint of ``--task translation``, and prepares it for this plugin's task."""

import os
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fairseq import models

from fairseq_aggmtl.compat import TASK_NAME
from fairseq_aggmtl.compat.config_validation import check_evaluated_fields, get_fields
from fairseq_aggmtl.storage.encoding_flags import BPE_NAMES, MOSES, TOKENIZERS, EncodingFlags
from fairseq_aggmtl.storage.stock_model import STOCK_KEY, StockModel
from fairseq_aggmtl.tokenization.pipeline import SENTENCEPIECE
from fairseq_aggmtl.utils.errors import UserError

_STOCK_TASK = "translation"
_UNSUPPORTED_OPTIONS = ("adaptive_softmax_cutoff", "merge_src_tgt_embed", "base_layers")
# These affect only training. The first two name files that may be gone.
_TRAINING_OPTIONS = {
    **dict.fromkeys(("encoder_embed_path", "decoder_embed_path")),
    **dict.fromkeys(("encoder_layerdrop", "decoder_layerdrop"), 0),
    **dict.fromkeys(("checkpoint_activations", "offload_activations"), False),
}


def convert_stock_checkpoint(state: dict[str, Any], path: Path) -> None:
    """``state`` is the result of ``torch.load``. Afterwards its task state has a ``StockModel``."""
    config = state.get("cfg") or {}
    if state.get("args") is not None:  # fairseq 0.10 stores only the command's arguments
        config = {"model": state["args"]}
    check_evaluated_fields(config, path)
    model = _build_namespace(get_fields(config["model"]))
    sections = {name: get_fields(config.get(name) or {}) for name in ("task", "tokenizer", "bpe")}
    # Outside Hydra, the model's config is a copy of all the command's arguments.
    arguments = {**vars(model), **get_fields(config.get("checkpoint") or {})}
    for name, section in sections.items():
        arguments |= {key: value for key, value in section.items() if value not in (None, "???")}
        arguments[name] = section.get("_name") or arguments.get(name)

    if (task := arguments["task"] or _STOCK_TASK) != _STOCK_TASK:
        raise UserError(
            f"{path} was trained with --task {task}; "
            f"only checkpoints of {_STOCK_TASK} and {TASK_NAME} are supported"
        )
    model._name = model.arch = getattr(model, "_name", None) or getattr(model, "arch", None)
    if models.ARCH_MODEL_NAME_REGISTRY.get(model.arch) != "transformer":
        raise UserError(
            f"{path} has the architecture {model.arch!r}; of the models of --task {_STOCK_TASK}, "
            "only fairseq's Transformer is supported"
        )
    for name in _UNSUPPORTED_OPTIONS:
        if getattr(model, name, None):
            raise UserError(f"{path} uses --{name.replace('_', '-')}, which is not supported")
    models.ARCH_CONFIG_REGISTRY[model.arch](model)
    vars(model).update(_TRAINING_OPTIONS)

    first_shard = str(arguments.get("data") or ".").split(os.pathsep)[0]
    stock_model = StockModel(
        path=path,
        language_names=[arguments.get("source_lang"), arguments.get("target_lang")],
        dictionary_sizes=[
            len(state["model"][f"{side}.embed_tokens.weight"]) for side in ("encoder", "decoder")
        ],
        directory_candidates=[*_list_locations(first_shard, arguments, path), path.parent],
        encoding_flags=_read_encoding_flags(arguments, path),
    )
    state["cfg"] = {**config, "model": model, "task": {"_name": TASK_NAME}}
    state["args"], state["task_state"] = None, {STOCK_KEY: stock_model}


def _build_namespace(fields: Mapping[str, Any]) -> Namespace:
    return Namespace(
        **{key: _build_namespace(v) if isinstance(v, dict) else v for key, v in fields.items()}
    )


def _list_locations(recorded: str, arguments: Mapping[str, Any], checkpoint: Path) -> list[Path]:
    """Where a path of the training command is: relative to the checkpoint, or else as recorded."""
    save_dir = str(arguments.get("save_dir") or ".")
    if os.path.isabs(recorded) != os.path.isabs(save_dir):
        return [Path(recorded)]
    beside_run = checkpoint.absolute().parent / os.path.relpath(recorded, save_dir)
    return [Path(os.path.normpath(beside_run)), Path(recorded)]


def _read_encoding_flags(arguments: Mapping[str, Any], checkpoint: Path) -> EncodingFlags:
    """Those of the training command that are supported, and whose files still exist."""

    def find_file(name: str) -> str | None:
        recorded = arguments.get(name)
        locations = _list_locations(str(recorded), arguments, checkpoint) if recorded else []
        return next((str(path) for path in locations if path.is_file()), None)

    tokenizer, bpe = arguments["tokenizer"], arguments["bpe"]
    # Moses' detokenizer also runs on raw text, so with SentencePiece it shows nothing.
    is_sentencepiece = SENTENCEPIECE in (bpe, arguments.get("eval_bleu_remove_bpe"))
    if not (tokenizer or is_sentencepiece) and arguments.get("eval_bleu_detok") == MOSES:
        tokenizer = MOSES
    return EncodingFlags(
        tokenizer=tokenizer if tokenizer in TOKENIZERS else None,
        bpe=bpe if bpe in BPE_NAMES else None,
        bpe_codes=find_file("bpe_codes"),
        sentencepiece_model=find_file("sentencepiece_model"),
        bpe_separator=arguments.get("bpe_separator"),
        moses_no_dash_splits=bool(arguments.get("moses_no_dash_splits")),
        moses_no_escape=bool(arguments.get("moses_no_escape")),
    )
