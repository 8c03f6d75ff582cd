"""How close the two texts' embeddings are."""

import math

import numpy as np

from featsel.base.arrays import ratio
from featsel.base.compiled import helper
from featsel.deciding.repeats.evidence.pairs import Pairs
from featsel.search.picked import Picked
from featsel.text.texts import Texts

COLUMNS = {
    "meaning": "the texts mean the same",
    "meaning behind": "another case is closer in meaning",
}


def cosines(texts: Texts, queries: np.ndarray, picked: Picked) -> np.ndarray:
    ours, theirs = texts.embedding_bytes[queries], picked.embedding_bytes
    lengths = np.sqrt(_products(ours, ours).astype(float) * _products(theirs, theirs))
    return ratio(_products(ours, theirs), lengths)


@helper
def fill(pairs: Pairs, evidence: np.ndarray) -> None:
    best = -math.inf
    for facts in pairs.facts:
        best = max(best, facts["meaning"])
    for at, pair in enumerate(evidence):
        pair["meaning"] = pairs.facts[at]["meaning"]
        pair["meaning behind"] = best - pair["meaning"]


def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", left, right, dtype=np.int32)
