"""The linear model behind a document's class profile, trained in a fixed number of passes."""

from itertools import count

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from featsel.arrays import best_first
from featsel.engine.measures import information_gain
from featsel.progress import log, report_progress
from featsel.selection.training import Training
from featsel.similarity.hinge import Examples, hinge_sums
from featsel.vocabulary import ClassWeights

# These bound what each pass sends and what the optimiser holds, whatever the vocabulary.
_MOST_COEFFICIENTS = 2_000_000
_MOST_CLASSES = 500


def fit_class_weights(training: Training, term_weights: np.ndarray) -> ClassWeights | None:
    settings, classes, documents = training.settings.concepts, len(training.totals), training.corpus.documents
    if classes > _MOST_CLASSES:
        log.warning(
            "With over %d classes, similarity uses concepts and words but no class profile", _MOST_CLASSES
        )
        return None
    terms = np.sort(
        best_first(information_gain(training.counts, training.totals))[: _MOST_COEFFICIENTS // classes]
    )
    weights, passes = term_weights[terms, None], count(1)
    examples = training.corpus.blocks.map(lambda block: Examples.of(block, term_weights, terms))
    examples = examples.settled(training.settings.engine, "indexing for the class profile")

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = (flat.reshape(-1, classes) * weights).astype(np.float32)
        loss, gradient = examples.aggregate(
            lambda block: hinge_sums(block, coefficients, documents), "class profile"
        )
        if (done := next(passes)) < settings.class_passes:
            report_progress("Learning class profiles", done, settings.class_passes)
        return loss + flat @ flat / 2, (gradient * weights).ravel() + flat

    options = {"maxfun": settings.class_passes, "maxcor": 5, "ftol": 1e-5}
    try:
        # Threads would add up the optimiser's dot products in an order that depends on the machine.
        with threadpool_limits(1):
            found = minimize(
                objective, np.zeros(len(terms) * classes), jac=True, method="L-BFGS-B", options=options
            )
    finally:
        examples.release()
    report_progress("Learning class profiles", settings.class_passes, settings.class_passes)
    return ClassWeights(terms, found.x.reshape(-1, classes).astype(np.float32), settings.sharpness)
