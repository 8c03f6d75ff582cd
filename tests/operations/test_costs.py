"""Costs that must grow no faster than the data. They are counted, and never timed."""

import numpy as np
import pyarrow as pa
import pytest

from featsel import CaseBase
from featsel.base.settings import EngineSettings
from featsel.engine import shuffles, skew, threads
from featsel.engine.blocks import LocalBlocks
from featsel.engine.shuffles import Side, cogrouped
from featsel.model.answering import Search
from featsel.operations.backlog.stars import stars
from featsel.ranking.copies import Copies
from featsel.store.records import TicketFile
from tests.support import TRACKER, tracker


@pytest.fixture
def shuffled(monkeypatch):
    """For each shuffle, its cells as (group, table)."""
    seen, summed = [], LocalBlocks.summed_by_key

    def watched(blocks, groups):
        seen.append([(group, cell[2]) for group, cells in blocks.items for cell in cells])
        return summed(blocks, groups)

    return seen, lambda: monkeypatch.setattr(LocalBlocks, "summed_by_key", watched)


@pytest.mark.parametrize("groups", [97, 9601])
def test_a_shuffle_sends_cells_for_its_rows_and_not_for_its_groups(shuffled, groups):
    seen, watch = shuffled
    watch()
    lefts = LocalBlocks([pa.table({"key": np.arange(at, at + 3)}) for at in range(1, 60, 3)])
    rights = LocalBlocks([pa.table({"key": [5, 6]})])
    sides = [Side(lefts, "key"), Side(rights, "key", rights.items[0].schema)]
    found = cogrouped(sides, groups, lambda left, right: shuffles.rows_with(left, "key", right["key"], False))
    assert sorted(pa.concat_tables(found.items)["key"].to_pylist()) == sorted(set(range(1, 61)) - {5, 6})
    assert len(seen[0]) == 62 + 21


def test_copies_of_one_alert_reach_no_task_together(tmp_path, shuffled, monkeypatch):
    seen, watch = shuffled
    monkeypatch.setattr(shuffles, "_ROWS_IN_A_GROUP", 5_000)
    alert = "Disk is nearly full on the storage host\nThe nightly check found that the data volume lacks room"
    models = []
    for copies in (5_000, 20_000):
        rows = [{"id": f"A-{number}", "text": alert} for number in range(copies)]
        settings = {"engine.block_documents": 2_500}
        models.append(
            CaseBase.fit(
                [*rows, {"id": "B", "text": "The printer jams"}], tmp_path / str(copies), settings=settings
            )
        )
    watch()
    largest = []
    for cases in models:
        seen.clear()
        groups = cases.duplicates()
        assert len(groups) == len(cases) - 1 and set(groups.first_id) == {"A-0"}
        sizes = [
            np.bincount([group for group, _ in cells], [own.nbytes for _, own in cells]) for cells in seen
        ]
        largest.append(max(map(max, sizes)))
    assert largest[1] < 1.5 * largest[0]


def test_cases_that_meet_by_chance_are_not_compared_and_no_copy_is_lost(tmp_path, monkeypatch):
    rng, words = np.random.default_rng(0), [f"{a}{b}{c}x" for a in "bdfgk" for b in "aeiou" for c in "npr"]
    texts = [list(rng.choice(words, 30, replace=False)) for _ in range(1_000)]
    texts += [[*own[:26], *rng.choice(words, 4)] for own in texts[:100]]
    rows = [{"id": str(at), "text": " ".join(own)} for at, own in enumerate(texts)]
    cases, compared, cosines = CaseBase.fit(rows, tmp_path / "model"), [], Copies.cosines
    monkeypatch.setattr(Copies, "cosines", lambda *given: compared.append(len(given[1])) or cosines(*given))
    groups, screened = cases.duplicates(), sum(compared)
    monkeypatch.setattr(Copies, "may_be_copies", lambda _, left, right: np.ones(len(left), bool))
    assert len(groups) >= 200 and groups.equals(cases.duplicates())
    assert 4 * screened < sum(compared) - screened


def greedy_stars(pairs):
    """Round by round, with sets."""
    taken = {}
    while pairs:
        bound = {later for later, _, _ in pairs}
        for later, earlier, _ in sorted(pairs, key=lambda pair: (pair[2], pair[1])):
            taken |= {} if earlier in bound else {later: earlier}
        pairs = [pair for pair in pairs if pair[0] not in taken and pair[1] not in taken]
    return taken


@pytest.mark.parametrize("seed", range(4))
def test_groups_do_not_depend_on_how_common_keys_are_spread(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    ends = {(int(later), int(later * rng.random() ** 3)) for later in rng.integers(1, 80, 200)}
    pairs = [(*own, float(rng.integers(3))) for own in ends | {(at + 1, at) for at in range(100, 130)}]
    table = pa.table(list(map(list, zip(*pairs, strict=True))), ["later", "earlier", "similarity"])
    blocks = LocalBlocks([table[:50], table[50:]])
    monkeypatch.setattr(skew, "MOST_OF_A_KEY", 5)
    salts = skew.Salts.of(blocks, "earlier", len(table), 7)
    found = pa.concat_tables(stars(blocks, salts, 7, EngineSettings()).items)
    assert salts.routes.max() > 2
    assert sorted(zip(found["later"].to_pylist(), found["earlier"].to_pylist(), strict=True)) == sorted(
        greedy_stars(pairs).items()
    )


def test_learning_from_links_visits_each_segment_equally_often_however_many_there_are(tmp_path, monkeypatch):
    (rows, pairs), visits, gather = tracker(), [], Search.gather
    monkeypatch.setattr(
        Search,
        "gather",
        lambda own, asked, segments: visits.append(len(segments)) or gather(own, asked, segments),
    )
    for segments in (5, 20):
        visits.clear()
        settings = {"engine.block_documents": len(rows) // segments + 1}
        CaseBase.fit(rows, tmp_path / str(segments), links=pairs, settings=settings, **TRACKER)
        assert sum(visits) == segments


def test_a_search_on_one_thread_starts_no_other(tmp_path, monkeypatch):
    tickets = [{"id": str(n), "text": f"Printer {n} jams\nIt calls tray.open() twice"} for n in range(30)]
    cases = CaseBase.fit(tickets, tmp_path / "model", settings={"engine.block_documents": 10})
    queries = ["tray.open()", "printer jams"] * 150
    expected = cases.search(queries, threads=2)
    monkeypatch.setattr(threads, "ThreadPoolExecutor", None)
    assert cases.search(queries, threads=1).equals(expected)


def test_lookups_of_codes_stop_reading_the_record(tmp_path, monkeypatch):
    calls = ("tray.open()", "tray.close()", "open tray")
    tickets = [{"id": str(n), "text": f"Printer {n} jams\nIt calls {calls[n % 3]} twice"} for n in range(30)]
    CaseBase.fit(tickets, tmp_path / "model").remove("3")
    cases, reads, read = CaseBase.open(tmp_path / "model"), [], TicketFile._read
    monkeypatch.setattr(TicketFile, "_read", lambda *given: reads.append(1) or read(*given))
    for turn in range(3):
        reads.clear()
        assert sorted(map(int, cases.search("tray.open()", 20).case_id)) == [0, *range(6, 30, 3)]
        assert bool(reads) == (turn < 2)
