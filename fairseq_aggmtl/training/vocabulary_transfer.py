"""Loading a checkpoint into a model whose vocabulary extends the checkpoint's."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_aggmtl.alignment.lexicon import Lexicon
from fairseq_aggmtl.multitask.tags import TAG_COUNT
from fairseq_aggmtl.tokenization.extend_vocabulary import spell_new_symbols
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.training.embeddings import mix_with_translations


def grow_embeddings_on_load(
    model: Any, earlier: Tokenizer, tokenizer: Tokenizer, get_lexicon: Callable[[], Lexicon]
) -> None:
    """Lets ``model`` load the weights of a model for ``earlier``, which ``tokenizer`` extends.

    The tags move behind the new symbols. A new symbol starts at the mean of the subwords that
    spelled it, and where the languages share their embeddings, also near its translations.
    """
    old_size, new_size = len(earlier.symbols), len(tokenizer.symbols)
    if not (spellings := spell_new_symbols(tokenizer, earlier)):
        return
    is_shared = model.encoder.embed_tokens.weight is model.decoder.embed_tokens.weight

    def grow_rows(rows: Tensor) -> Tensor:
        means = torch.stack([rows[ids].mean(0) for ids in spellings])
        grown = torch.cat([rows[:old_size], means, rows[old_size:]])
        if grown.dim() == 2:  # otherwise it is the output layer's bias
            directions = F.normalize(grown)
            if is_shared:
                directions = mix_with_translations(directions, get_lexicon())
            # A mean is shorter than its terms.
            norms = torch.stack([rows[ids].norm(dim=1).mean(0, True) for ids in spellings])
            grown[old_size:new_size] = directions[old_size:new_size] * norms
        return grown

    def grow_state(module: nn.Module, state: dict[str, Tensor], *_: Any) -> None:
        grown: dict[int, Tensor] = {}  # by address, so that a tied table is computed once
        for name, initial in module.state_dict().items():
            rows = state.get(name, initial)
            if (*rows.shape[:1], *initial.shape[:1]) == (
                old_size + TAG_COUNT,
                new_size + TAG_COUNT,
            ):
                if initial.data_ptr() not in grown:
                    grown[initial.data_ptr()] = grow_rows(rows.float())
                state[name] = grown[initial.data_ptr()]

    model.register_load_state_dict_pre_hook(grow_state)
