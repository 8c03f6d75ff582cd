"""The similarities by name."""

from featsel.search.shortlist import Similarity
from featsel.similarity.concepts import ConceptSimilarity
from featsel.similarity.meaning import MeaningSimilarity
from featsel.similarity.presence import PresenceSimilarity
from featsel.similarity.wkm import WkmSimilarity
from featsel.similarity.words import WordSimilarity

SIMILARITIES: dict[str, type[Similarity]] = {
    "words": WordSimilarity,
    "meaning": MeaningSimilarity,
    "wkm": WkmSimilarity,
    "concepts": ConceptSimilarity,
    "presence": PresenceSimilarity,
}
