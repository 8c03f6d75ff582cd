"""`fit`."""

from functools import partial

from featsel.base.errors import FeatselError
from featsel.cli.commands.common import record_in
from featsel.cli.commands.inputs import check_encoder, links_of, read_input
from featsel.cli.run import Run
from featsel.cli.terminal import say
from featsel.cli.tuning import tune_for_fitting
from featsel.operations.fit import fit_into
from featsel.operations.opening import Held
from featsel.operations.tallies import tally
from featsel.operations.word_lists import WordLists
from featsel.store.versions import Store


def fit(run: Run) -> None:
    tune_for_fitting()
    fitted = fit_model(run, run.arguments.input, run.engine.store(run.arguments.model)).fitted
    vocabulary = fitted.model.vocabulary
    say(
        f"Fitted {vocabulary.method}: {len(vocabulary.features):,} features and "
        f"{fitted.cases.census.cases:,} cases, stored in {run.arguments.model}"
    )
    say(tally(run.record["tickets"]))
    decider = fitted.model.decider
    if decider and decider.links:
        say(f"Learnt from {decider.links:,} duplicate links how likely it is that a case is the same problem")
    elif decider:
        say(
            "Duplicate links would sharpen the probability. Give any that you have with --links or --link-col"
        )
    elif fitted.model.similarity.reads_every_word and run.settings.retrieval.probability:
        say(
            "For a probability that a ticket is a repeat, name the times with --time-col, "
            "or give duplicate links with --links"
        )


def fit_model(run: Run, source: str | None, store: Store) -> Held:
    if source is None and not run.arguments.overwrite:
        raise FeatselError(
            "Give an INPUT, or pass --overwrite to learn again from the tickets that the model stores."
        )
    store.check_writable(run.arguments.overwrite)
    links = links_of(run)
    if not store.latest_number():  # a model that is there may bring its own
        check_encoder(run)
    held, counts = fit_into(
        run.engine,
        store,
        source,
        run.given,
        overwrite=run.arguments.overwrite,
        read=partial(read_input, run, outputs=[store.root]),
        links=links,
        lists=WordLists.of(run.settings, run.side_file),
        typed=run.typed,
        stage=run.stage,
    )
    vocabulary, cases = held.fitted.model.vocabulary, held.fitted.cases
    run.record["tickets"] = dict(counts)
    run.record["counts"] = {
        "features": len(vocabulary.features),
        "terms": len(vocabulary.terms),
        "classes": len(vocabulary.classes),
        "cases": cases.census.cases,
    } | ({"links": cases.links.counts.joined} if cases.links.size else {})
    record_in(run, store)
    return held
