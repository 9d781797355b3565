"""Our architectures: fairseq's Transformer, with a softmax over the target vocabulary."""

import argparse
import functools
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import torch
from fairseq.models import register_model, register_model_architecture
from fairseq.models.transformer import (
    TransformerConfig,
    TransformerDecoderBase,
    TransformerModel,
    base_architecture,
)
from torch import Tensor, nn

from fairseq_aggmtl.models import packed
from fairseq_aggmtl.models.stack import Stack
from fairseq_aggmtl.models.target_vocabulary import TargetVocabulary
from fairseq_aggmtl.utils.errors import UserError

# name: layers on each side, embed_dim, heads, dropout
SIZES = {"agg_tiny": (2, 128, 4, 0.2), "agg_small": (3, 256, 4, 0.2), "agg_base": (6, 512, 8, 0.3)}
_EMBEDDING_SCALE = 0.5


class _Decoder(TransformerDecoderBase):
    """Restricts fairseq's own forward pass, for its criteria and its generator."""

    # The vocabulary, and whether the logits are indexed by it instead of by the dictionary.
    restriction: tuple[TargetVocabulary, bool] | None = None

    def output_layer(self, features: Tensor) -> Tensor:
        if self.restriction is None:
            return super().output_layer(features)
        vocabulary, compact = self.restriction
        logits = vocabulary.compute_logits(features, self.output_projection.weight)
        # A logit of -inf would make stock label smoothing infinite.
        return logits if compact else vocabulary.expand_logits(logits)


@register_model("agg_transformer")
class AggTransformer(TransformerModel):
    @classmethod
    def add_args(cls, parser: argparse.ArgumentParser) -> None:
        super().add_args(parser)
        parser.add_argument(
            "--full-vocabulary", action="store_true", help="take the softmax over all types"
        )
        parser.add_argument(
            "--random-embeddings",
            action="store_true",
            help="do not start each embedding near those of its translations",
        )

    @classmethod
    def build_model(cls, args: Any, task: Any) -> "AggTransformer":
        if not hasattr(task, "tokenizer"):
            raise UserError(f"--arch {args.arch} needs --task agg_multitask")
        if getattr(args, "adaptive_softmax_cutoff", None):
            raise UserError("--adaptive-softmax-cutoff needs --arch transformer")
        model = super().build_model(args, task)
        _initialize_weights(model)
        size = len(task.target_dictionary)
        model.target_vocabularies = nn.ModuleDict()
        for stream, ids in task.tokenizer.target_vocabularies.items():
            # add_module would refuse a user's stream that is named like a method, such as "type".
            vocabulary = TargetVocabulary(range(size) if args.full_vocabulary else ids, size)
            model.target_vocabularies._modules[stream] = vocabulary
        return model

    @classmethod
    def build_decoder(cls, args: Any, tgt_dict: Any, embed_tokens: nn.Embedding) -> _Decoder:
        config = TransformerConfig.from_namespace(args)
        return _Decoder(config, tgt_dict, embed_tokens, no_encoder_attn=config.no_cross_attention)

    def restrict_output(self, stream: str, *, compact: bool) -> None:
        """Make fairseq's forward pass give the logits of the vocabulary of ``stream`` only.

        If ``compact``, they are indexed by that vocabulary; otherwise other ids get ``-inf``.
        """
        self.decoder.restriction = (self.target_vocabularies[stream], compact)

    def get_targets(self, sample: Mapping[str, Any], net_output: Any) -> Tensor:
        vocabulary, compact = self.decoder.restriction or (None, False)
        ids = sample["target"]
        return vocabulary.encode_ids(ids) if vocabulary and compact else ids

    def set_dropout(self, rate: float) -> None:
        for stack in (self.encoder, self.decoder):
            for module in (stack, *stack.layers):
                module.dropout_module.p = rate

    def train(self, mode: bool = True) -> "AggTransformer":
        """The trainer calls this at each update, and visiting every module takes a millisecond."""
        return self if mode and self.training else super().train(mode)

    def set_num_updates(self, num_updates: int) -> None:
        """fairseq searches all modules for this method at each update, and none of ours has it."""

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """fairseq's forward pass, or ``compute_hidden_states`` if given a packed ``source``."""
        # A distributed wrapper synchronizes gradients only for calls that go through forward.
        is_packed = isinstance(kwargs.get("source"), packed.DevicePacking)
        return (self.compute_hidden_states if is_packed else super().forward)(*args, **kwargs)

    def compute_hidden_states(
        self,
        *,
        source: packed.DevicePacking,
        target: packed.DevicePacking,
        output_ids: Sequence[Tensor],
        pass_count: int = 1,
        dtype: torch.dtype | None = None,
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The decoder's states in each pass, and the output embeddings of each of ``output_ids``.

        The states are [target tokens, embed_dim], and passes differ only in their dropout masks.
        The output embeddings are looked up with the inputs, to which they are usually tied.
        ``dtype`` is that of the matrix multiplications, if it is not the weights' own.
        """
        source_embeddings, target_embeddings, *output_embeddings = _gather_rows(
            (self.encoder.embed_tokens.weight, source.ids),
            (self.decoder.embed_tokens.weight, target.ids),
            *((self.decoder.output_projection.weight, ids) for ids in output_ids),
        )
        encoder, decoder = Stack(self.encoder, dtype), Stack(self.decoder, dtype)
        states = []
        for _ in range(pass_count):
            encoded = packed.encode(encoder, source_embeddings, source)
            states.append(packed.decode(decoder, target_embeddings, target, encoded, source))
        return states, output_embeddings


@torch.no_grad()
def _initialize_weights(model: AggTransformer) -> None:
    """Each residual branch starts at zero, except cross-attention, which starts as the identity.

    With aligned embeddings, a copy of a source embedding already predicts its translation.
    """
    model.encoder.embed_tokens.weight.mul_(_EMBEDDING_SCALE)
    for layer in (*model.encoder.layers, *model.decoder.layers):
        for parameter in (layer.self_attn.out_proj.weight, *layer.fc2.parameters()):
            parameter.zero_()
        if cross_attention := getattr(layer, "encoder_attn", None):
            nn.init.eye_(cross_attention.v_proj.weight)
            nn.init.eye_(cross_attention.out_proj.weight)


def _gather_rows(*lookups: tuple[Tensor, Tensor]) -> list[Tensor]:
    """Look up tied tables together, so that backward builds one dense gradient and not five."""
    rows: list[Tensor] = []
    for _, group in groupby(lookups, key=lambda lookup: id(lookup[0])):
        tables, ids = zip(*group, strict=True)
        rows += tables[0].index_select(0, torch.cat(ids)).split(list(map(len, ids)))
    return rows


def _set_defaults(name: str, args: Any) -> None:
    layers, embed_dim, heads, dropout = SIZES[name]
    embed_dim = getattr(args, "encoder_embed_dim", getattr(args, "decoder_embed_dim", embed_dim))
    defaults = {
        "rising_dropout": not hasattr(args, "dropout"),
        "dropout": dropout,
        "share_all_embeddings": True,
        "full_vocabulary": False,
        "random_embeddings": False,
    }
    for side in ("encoder", "decoder"):
        defaults |= {
            f"{side}_layers": layers,
            f"{side}_embed_dim": embed_dim,
            f"{side}_ffn_embed_dim": 4 * embed_dim,
            f"{side}_attention_heads": heads,
            f"{side}_normalize_before": True,
        }
    for key, value in defaults.items():
        setattr(args, key, getattr(args, key, value))
    base_architecture(args)


for _name in SIZES:
    register_model_architecture("agg_transformer", _name)(functools.partial(_set_defaults, _name))
