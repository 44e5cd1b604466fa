"""Embeds canonical texts with a pretrained sentence model."""

from collections.abc import Sequence

import numpy as np
from sentence_transformers import SentenceTransformer

from training.semantic.loading import loading, require_vocabulary
from unbunch.arrays import Floats


def embed_texts(embedder: str, texts: Sequence[str]) -> Floats:
    with loading("sentence embedder", embedder):
        model = SentenceTransformer(embedder, device="cpu")
        require_vocabulary(model.tokenizer)
    distinct = sorted(set(texts))
    vectors = dict(zip(distinct, model.encode(distinct, show_progress_bar=False), strict=True))
    return np.array([vectors[text] for text in texts], np.float64)
