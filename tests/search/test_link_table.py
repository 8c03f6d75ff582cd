"""Links that lie in many blocks give all that one block on the driver gives."""

import json
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from featsel import CaseBase, FeatselError
from featsel.base.arrays import id_keys, mix
from featsel.base.settings import EngineSettings
from featsel.documents.links import PairTable
from featsel.engine import components, shuffles
from featsel.engine.blocks import LocalBlocks
from featsel.record.tombstones import Tombstones
from featsel.search import link_groups, link_states, links
from featsel.search.link_block import LinkBlock
from featsel.search.segment import brief_of
from featsel.store import links as stored_links
from tests.support import TRACKER, TRACKER_FLAGS, tracker, write_records


def in_small_blocks(monkeypatch, rows_in_a_group, edges_in_a_task):
    monkeypatch.setattr(links, "most_held", lambda engine, cluster: 3)
    monkeypatch.setattr(stored_links, "_MOST_IN_A_FILE", 3)
    monkeypatch.setattr(shuffles, "_ROWS_IN_A_GROUP", rows_in_a_group)
    monkeypatch.setattr(components, "_MOST_EDGES_IN_A_TASK", edges_in_a_task)


@pytest.mark.parametrize("seed", range(4))
def test_components_equal_scipys(seed, monkeypatch):
    in_small_blocks(monkeypatch, 40, 5)
    rng = np.random.default_rng(seed)
    chain, star = np.c_[np.arange(99), np.arange(1, 100)], np.c_[np.full(50, 100), np.arange(101, 151)]
    edges = rng.permutation(np.concatenate([chain, star, rng.integers(151, 400, (130, 2))]))
    hashes = mix(np.arange(400), seed).view(np.int64)
    tables = [pa.table(list(hashes[part].T), ["left", "right"]) for part in np.array_split(edges, 9)]
    found = pa.concat_tables(components.components(LocalBlocks(tables), len(edges), EngineSettings()).items)
    _, labels = connected_components(coo_matrix((np.ones(len(edges)), edges.T), (400, 400)), directed=False)
    expected = [(hashes[vertex], hashes[labels == labels[vertex]].min()) for vertex in np.unique(edges)]
    assert sorted(zip(*found.to_pydict().values(), strict=True)) == sorted(expected)


def changed_at_random(seed):
    """The links after each of some changes."""
    rng, table, live, tombstones = random.Random(seed), links.Links(), set(range(40)), Tombstones()

    def briefs(numbers):
        ids = pa.array([f"T-{number}" for number in sorted(numbers)], pa.string())
        times = [number * 37 % 50 for number in sorted(numbers)]
        return LocalBlocks([brief_of(pa.table({"id": ids, "key": id_keys(ids.to_pylist()), "time": times}))])

    def pairs(count):
        ends = [(first := rng.randrange(60), first + rng.randint(1, 2)) for _ in range(count)]
        return PairTable.of(
            [(f"T-{left}", rng.choice(["T-", "t-", "#T-"]) + str(right)) for left, right in ends]
        )

    for revision in range(1, 25):
        step, number = rng.choice(["mark", "mark", "add", "remove", "mention", "fit"]), rng.randrange(60)
        key = id_keys([f"T-{number}"])
        if step == "mark":
            table = table.with_pairs(
                pairs(5), rng.choice(list(link_states.STRENGTHS)), briefs(live), revision
            )
        elif step == "add":
            live, tombstones = live | {number}, tombstones.without(key)
            table = table.met_by(briefs({number}))
        elif step == "remove":
            live, tombstones = live - {number}, tombstones.with_keys(key, rng.random() < 0.5, revision)
            table = table.without(key)
        elif step == "mention":
            table = table.with_mentions(pairs(20), pairs(5), briefs(live))
        else:
            live -= {number}
            fresh = links.Links().with_pairs(pairs(10), link_states.EXPORTED, briefs(live))
            table = fresh.with_known_mentions(pairs(5), briefs(live)).taking_over(table, briefs(live))
        yield (table := table.held_together(tombstones, revision))


@pytest.mark.parametrize("seed", range(6))
def test_each_change_gives_the_same_links_in_one_block_and_in_many(seed, monkeypatch):
    held = list(changed_at_random(seed))
    in_small_blocks(monkeypatch, 20, 8)
    dealt = list(changed_at_random(seed))
    assert all(table.held for table in held) and max(len(table.blocks.items) for table in dealt) > 3
    for one, many in zip(held, dealt, strict=True):
        assert many.whole.pairs.equals(one.whole.pairs) and many.whole.ends.equals(one.whole.ends)
        assert (many.whole.removed, many.size, many.counts) == (one.whole.removed, one.size, one.counts)


def life_of_a_model(cli, folder, is_long):
    """All that users see of a model whose links come from a table, a column and people."""
    rows, pairs = tracker(160)
    pairs += [(f"R-{number}", "r-3") for number in range(20, 50)] + [("R-7", "R-999")]
    twins = dict(pairs[-40::2])
    rows = [row | {"twin": twins.get(row["id"], "")} for row in rows]
    rows += [
        row | {"id": f"copy-{row['id']}", "twin": row["id"] * (at % 2)} for at, row in enumerate(rows[:8])
    ]
    (folder / "links").mkdir(parents=True)
    pd.DataFrame(pairs, columns=["id", "duplicate_of"]).to_parquet(folder / "links/part.parquet")
    old, new = write_records(folder / "old.csv", rows[:130]), write_records(folder / "new.csv", rows[120:])
    apart = write_records(folder / "apart.csv", [{"id": "copy-R-0", "other": "R-0"}])
    model, output, seen = ("--model", folder / "model"), folder / "output.csv", []

    def look(*words):
        cli(*words, *model, "--output", output, "--overwrite")
        seen.append(output.read_text())

    cli("fit", old, *model, *TRACKER_FLAGS, "--links", folder / "links", "--link-col", "twin")
    cli("add", new, *model, "--distinct", apart)
    look("retrieve", new, "--older", "--exclude-self", "--comment", "markdown")
    look("duplicates")
    if is_long:
        cli("remove", "--id", "R-3", "--purge", *model)
        cli("fit", *model, "--overwrite")
        look("retrieve", old)
        look("duplicates", "--min-probability", 0.2)
        look("trends", "--days", 1)
        seen.append(json.loads(cli("show", "R-25", *model, "--json").out))
    return seen


def test_a_model_answers_alike_with_its_links_in_many_blocks(cli, tmp_path, monkeypatch):
    expected = life_of_a_model(cli, tmp_path / "one", is_long=True)
    in_small_blocks(monkeypatch, 40, 20)
    read = stored_links.read_links

    def read_in_blocks(version, engine):
        table = read(version, engine)
        return links.Links(table.in_blocks(), table.size, engine)

    monkeypatch.setattr("featsel.operations.engines.read_links", read_in_blocks)
    assert life_of_a_model(cli, tmp_path / "many", is_long=True) == expected
    assert len(list((tmp_path / "many").glob("model/data/*/links/part-*"))) > 3
    assert "copy-R-2" in expected[1] and "copy-R-0" not in expected[1] and "copy-R-1" not in expected[1]
    assert expected[-1]["problem_id"] != "R-3"


def test_on_spark_no_link_reaches_the_driver(cli, partitioned_cli, tmp_path, monkeypatch):
    expected = life_of_a_model(cli, tmp_path / "local", is_long=False)
    monkeypatch.setattr(links, "_ALWAYS_HELD", 3)
    monkeypatch.setattr(shuffles, "_ROWS_IN_A_GROUP", 150)
    monkeypatch.setattr(components, "_MOST_EDGES_IN_A_TASK", 100)
    on_the_driver, make = [], LinkBlock.__init__

    def watched(block, *fields):
        make(block, *fields)
        on_the_driver.append(len(block.pairs))

    monkeypatch.setattr(LinkBlock, "__init__", watched)
    assert life_of_a_model(partitioned_cli, tmp_path / "spark", is_long=False) == expected
    assert max(on_the_driver) == 0


def test_only_the_size_of_one_problem_is_limited(tmp_path, monkeypatch):
    for module in (links, link_groups):
        monkeypatch.setattr(module, "MAX_LINKS", 4)
    rows, _ = tracker(20)
    pairs = [(f"R-{number}", f"R-{number + 1}") for number in range(0, 20, 2)]
    cases = CaseBase.fit(rows, tmp_path / "model", links=pairs * 3, **TRACKER).link([("R-1", "R-2")])
    assert cases.get("R-3")["problem_id"] == "R-0"
    with pytest.raises(FeatselError, match="one problem of over 4 ids"):
        cases.link([("R-3", "R-4")])


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"a": [5, 6, 6], "b": [1, 2, 3]}),
        pd.DataFrame({"a": [5, 6, 6, 7, None], "b": [1, 2, 3, None, 4]}),
        pd.DataFrame({"a": [5, 6, 6], "b": [1, 2, 3]}, index=[3, 9, 11]),
        pd.DataFrame({"a": [5, 6, 7], "b": [[1], [2, 3], []]}),
        pd.DataFrame({"b": [[1], [2, 3]], "a": [5, 6]}),
        pd.DataFrame({"b": ["#1", "2; 3"], "a": ["5", " 6 "]}),
    ],
)
def test_a_folder_of_links_gives_the_same_however_it_was_saved(table, tmp_path):
    (tmp_path / "links").mkdir()
    table.to_parquet(tmp_path / "links/part.parquet")
    rows = [row | {"id": str(at)} for at, row in enumerate(tracker(20)[0])]
    cases = CaseBase.fit(rows, tmp_path / "model", links=tmp_path / "links", **TRACKER)
    links_of = cases._held.fitted.cases.links
    assert sum(links_of.counts.by_state.values()) == links_of.counts.joined == 3
    problems = links_of.whole.problems
    assert set(problems.members(id_keys(["6"])[0])) == set(id_keys(["2", "3", "6"]))


def test_links_in_a_catalog_table_give_what_a_file_gives(spark, cli, partitioned_cli, tmp_path):
    rows, pairs = tracker(60)
    export, model = write_records(tmp_path / "export.csv", rows), tmp_path / "model"
    spark.createDataFrame(pairs, "id string, duplicate_of string").createOrReplaceTempView("team_links")
    partitioned_cli("fit", export, "--model", model, *TRACKER_FLAGS, "--links", "table:team_links")
    expected = CaseBase.fit(rows, tmp_path / "expected", links=pairs, **TRACKER).search(rows)
    assert expected.reports.max() > 1
    pd.testing.assert_frame_equal(CaseBase.open(model).search(rows), expected)


def test_a_table_of_links_with_other_columns_is_refused(cli, tmp_path):
    (tmp_path / "links").mkdir()
    pd.DataFrame({"id": ["R-1"], "kind": ["blocks"], "to": ["R-0"]}).to_parquet(
        tmp_path / "links/part.parquet"
    )
    export = write_records(tmp_path / "export.csv", tracker(20)[0])
    words = "fit", export, "--model", tmp_path / "model", "--links", tmp_path / "links"
    assert "has 3 columns, and a table of links takes two" in cli.refusal(*words)


def test_a_later_link_changes_no_answer_from_before_it(tmp_path):
    days = [f"2025-01-{day:02}" for day in range(1, 13)]
    rows = [
        {"id": day, "title": "Rotate the printer certificates", "body": f"Floor {day}", "created": day}
        for day in days
    ]
    cases, asked = CaseBase.fit(rows, tmp_path / "model", **TRACKER), rows[5:6]
    before = cases.search(asked, older=True, exclude_self=True)
    cases.link(list(zip(days[:6], days[6:], strict=True)))
    assert cases.search(asked, older=True, exclude_self=True).equals(before)
    assert set(cases.search(asked).reports) == {2}
