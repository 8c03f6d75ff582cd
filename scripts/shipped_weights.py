"""Learn the weights that featsel ships from public trackers, and judge them on pairs that they have not seen.

    FEATSEL_CORPORA=... python -m scripts.shipped_weights [--write] [--embed]

The starting model learns from links, and the reader from model-labelled grades. Each tracker is judged with a
starting model that has not seen it.
"""

import argparse
import json
from dataclasses import dataclass, replace

import numpy as np

from featsel.base.arrays import places_in_runs, run_starts
from featsel.deciding.repeats.decider import Decider
from featsel.deciding.repeats.evidence import meaning
from featsel.deciding.repeats.evidence.table import CHOICE, EVIDENCE, Evidence
from featsel.deciding.repeats.learning import TrainingPairs, learn_logistic, learn_weights
from featsel.deciding.repeats.reader import Reader, in_falling_order, variant_name
from featsel.deciding.repeats.weights import Weights, spread_of
from featsel.evaluation.grades import GradeFigures, Grades
from featsel.evaluation.replay import History
from featsel.model.answering import RELATED_FROM
from featsel.model.repeats import training_pairs
from featsel.search.links import Links
from featsel.search.problems import Problems
from scripts.corpora import ROOT
from scripts.trackers import JQUERY, TITANIUM, TRACKERS, Tracker

READER_EVIDENCE = (
    CHOICE, "similarity", "log similarity", "behind", "fifth best", "bodies", "same title", "title in query",
    "own title words", "other codes", "other tags", "shared words", "minutes apart", "same reporter",
    "reports filed", "batch",
)  # fmt: skip
READER_PULL = 10.0
_OF_RULES = ("dated", "wave", "told apart")  # only the reader's rules read these


@dataclass(frozen=True, eq=False)
class Replayed:
    """Every candidate of every later report of one tracker."""

    tracker: Tracker
    start: Weights  # learnt from the other trackers
    queries: np.ndarray  # keys, query by query
    cases: np.ndarray
    evidence: Evidence
    chances: np.ndarray
    problems: Problems  # by all the links, whether or not the search knew them
    grades: Grades
    graded_rows: np.ndarray

    def answers(self, reader: Reader) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's place among its query's, and its probabilities of being the same and of being useful."""
        numbers = np.cumsum(places_in_runs(self.queries) == 0)
        probabilities = reader.probabilities(self.evidence, np.zeros(len(numbers), bool))
        order, same, useful = in_falling_order(numbers, self.chances, *probabilities)
        back = np.argsort(order)
        return places_in_runs(numbers)[back], same[back], useful[back]

    def graded(self, reader: Reader) -> np.ndarray:
        return np.append(self.answers(reader)[1], 0)[self.graded_rows]


def untaught(names: tuple[str, ...], columns: np.ndarray, bias: float = 0.0) -> Weights:
    centres, scales = spread_of(columns)
    return Weights(centres, scales, 0 * scales, bias, names)


def link_pairs(history: History, names: tuple[str, ...]) -> TrainingPairs:
    decider = Decider(untaught(names, np.zeros((1, len(names)))))
    settings = history.settings.updated({"links.sample": 12_000})
    pairs = training_pairs(replace(history.model, decider=decider), history.cases, (), settings)
    return TrainingPairs.joined(pairs.collect("learning"))


def starting_weights(pairs: list[TrainingPairs], names: tuple[str, ...]) -> Weights:
    """Each tracker is learnt by itself, since teams mark very different shares of their duplicates."""
    start = untaught(names, np.vstack([own.evidence for own in pairs]), -6.0)
    each = [learn_weights(own, start) for own in pairs]
    return replace(
        start, values=np.mean([own.values for own in each], axis=0), bias=np.mean([own.bias for own in each])
    )


def replayed(tracker: Tracker, history: History, start: Weights, has_links: bool) -> Replayed:
    problems = history.cases.links.whole.problems
    if not has_links:
        old, cases = (replace(own, links=Links()) for own in (history.old, history.cases))
        history = replace(history, old=old, cases=cases, fields=())
    search = history.search(1, Decider(start, reader=Reader(start, start)))

    def rows(gathered):
        found = search.candidates(gathered)
        chances = search.model.decider.choose(found.cases.queries, found.evidence)
        keys = gathered.asked.texts.keys[found.cases.queries], found.cases.keys
        return [(*keys, chances, *found.evidence)]

    queries, cases, chances, *evidence = map(np.concatenate, zip(*history.summed(search, rows), strict=True))
    grades = tracker.grades()
    known = problems if has_links else Links().whole.problems
    return Replayed(
        tracker,
        start,
        queries,
        cases,
        Evidence(*evidence),
        chances,
        problems,
        grades,
        grades.rows_in(queries, cases, known),
    )


def learn_reader(taught: list[tuple[Replayed, np.ndarray]], embeds: bool) -> Reader:
    """From some of the graded pairs of each tracker."""
    names = READER_EVIDENCE + (tuple(meaning.COLUMNS) if embeds else ())
    parts = []
    for tracker, is_taught in taught:
        is_taught = is_taught & (tracker.graded_rows >= 0)
        rows = tracker.graded_rows[is_taught]
        evidence = tracker.evidence.take(rows).columns(names)
        parts.append((evidence, tracker.grades.grades[is_taught], tracker.grades.weights[is_taught]))
    columns, grades, weights = map(np.concatenate, zip(*parts, strict=True))
    # Sure queries were drawn more often. Weighing that back wholly would leave few pairs to learn from.
    shares, start = np.sqrt(weights) / np.sqrt(weights).mean(), untaught(names, columns)
    wanted = grades == "same", np.isin(grades, ("same", "related"))
    return Reader(*(learn_logistic(columns, are_true, shares, start, READER_PULL) for are_true in wanted))


def everything(tracker: Replayed) -> tuple[Replayed, np.ndarray]:
    return tracker, np.ones(len(tracker.graded_rows), bool)


def reader_without(tracker: Replayed, trackers: list[Replayed], embeds: bool) -> Reader:
    return learn_reader([everything(own) for own in trackers if own is not tracker], embeds)


def figures_of(trackers: list[Replayed], embeds: bool) -> dict[str, float]:
    """By draw, the reader has learnt from the other draws of grades. Otherwise, from the other trackers."""
    linked, pooled, figures = trackers[:2], [], {}
    for tracker in linked:
        grades, precisions = tracker.grades, []
        for draw in np.unique(grades.draws):
            taught = [(own, own.grades.draws != draw) for own in linked] + [everything(trackers[2])]
            columns = tracker.graded(learn_reader(taught, embeds)), grades.are_same, grades.weights
            pooled.append([column[grades.draws == draw] for column in columns])
            precisions.append(GradeFigures.of(*pooled[-1]).average_precision)
        figures[f"AP by draw, {tracker.tracker.name}"] = float(np.mean(precisions))
    at_half = GradeFigures.of(*map(np.concatenate, zip(*pooled, strict=True)))
    figures |= {"Right at 0.5, by draw": at_half.right, "Caught at 0.5, by draw": at_half.caught}

    for tracker in trackers:
        name, reader = tracker.tracker.name, reader_without(tracker, trackers, embeds)
        figures[f"AP by tracker, {name}"] = tracker.grades.figures(tracker.graded(reader)).average_precision
        places, _, useful = tracker.answers(reader)
        starts, first_keys = run_starts(tracker.queries), tracker.problems.first_keys
        is_right = (first_keys(tracker.queries) == first_keys(tracker.cases)) & (places < 10)
        is_repeat = first_keys(tracker.queries[starts]) != tracker.queries[starts]
        if tracker in linked:
            figures[f"MRR@10, {name}"] = np.maximum.reduceat(is_right / (places + 1), starts)[
                is_repeat
            ].mean()
        is_named = (useful >= RELATED_FROM) & (places < 3)
        figures[f"Tickets with a comment, {name}"] = np.maximum.reduceat(is_named, starts).mean()
    return dict(sorted(figures.items()))


def write(file: str, variant: str, weights: Weights) -> None:
    path = ROOT / "featsel" / "data" / file
    variants = json.loads(path.read_text()) if path.exists() else {}
    rows = np.round(np.c_[weights.centres, weights.scales, weights.values], 4).tolist()
    variants[variant] = {
        "bias": round(float(weights.bias), 4),
        "evidence": dict(zip(weights.names, rows, strict=True)),
    }
    # A line for each name: its centre, its scale and its weight.
    text = (
        json.dumps(variants, sort_keys=False)
        .replace("], ", "],\n  ")
        .replace('"evidence": {', '"evidence": {\n  ')
    )
    path.write_text(text.replace("}}, ", "\n}},\n") + "\n")


def replay_all(embeds: bool) -> tuple[Weights, dict[bool, list[Replayed]]]:
    """The starting model, and each tracker's replay with its links and without."""
    names = tuple(
        name for name in EVIDENCE if name not in _OF_RULES and (embeds or name not in meaning.COLUMNS)
    )
    histories = {tracker: tracker.history(embeds) for tracker in TRACKERS}
    pairs = {tracker: link_pairs(histories[tracker], names) for tracker in (JQUERY, TITANIUM)}
    replays = {True: [], False: []}
    for tracker, history in histories.items():
        start = starting_weights([own for other, own in pairs.items() if other != tracker], names)
        for has_links, found in replays.items():
            found.append(replayed(tracker, history, start, has_links))
    return starting_weights(list(pairs.values()), names), replays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="replace the weights that featsel ships")
    parser.add_argument("--embed", action="store_true", help="those for models with an encoder")
    arguments = parser.parse_args()
    start, replays = replay_all(arguments.embed)
    if arguments.write:
        write("starting_model.json", "meaning" if arguments.embed else "words", start)
    for has_links, trackers in replays.items():
        print(variant := variant_name(has_links, arguments.embed))
        for title, figure in figures_of(trackers, arguments.embed).items():
            print(f"  {title}: {100 * figure:.1f}", flush=True)
        if arguments.write:
            reader = learn_reader(list(map(everything, trackers)), arguments.embed)
            write("same.json", variant, reader.same)
            write("useful.json", variant, reader.useful)


if __name__ == "__main__":
    main()
