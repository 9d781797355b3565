"""Starting embeddings in which a word is already close to its translations.

Word alignment finds in seconds the word pairs that gradient descent needs most of an epoch for.
Each random embedding is then mixed with those of the words that it aligns to.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_aggmtl.alignment.lexicon import Lexicon
from fairseq_aggmtl.models.transformer import AggTransformer

_MIXING_STEPS = 2  # the second brings together words that have the same translation


@torch.no_grad()
def initialize_embeddings(model: nn.Module, get_lexicon: Callable[[], Lexicon]) -> None:
    """Each embedding keeps its length. A tag has no translation, and so does not change."""
    if not isinstance(model, AggTransformer) or model.args.random_embeddings:
        return
    embeddings = model.encoder.embed_tokens.weight
    start = embeddings.float().cpu()
    embeddings.copy_(mix_with_translations(start, get_lexicon()) * start.norm(dim=1, keepdim=True))


def mix_with_translations(embeddings: Tensor, lexicon: Lexicon) -> Tensor:
    """Each row plus the rows of its translations, at unit length."""
    table = torch.sparse_coo_tensor(
        torch.stack([torch.from_numpy(lexicon.sources), torch.from_numpy(lexicon.targets)]),
        torch.from_numpy(lexicon.compute_probabilities()).float(),
        (len(embeddings), len(embeddings)),
        check_invariants=False,
    )
    for _ in range(_MIXING_STEPS):
        embeddings = F.normalize(embeddings + table @ embeddings)
    return embeddings
