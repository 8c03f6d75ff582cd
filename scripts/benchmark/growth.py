"""How four commands grow on Spark, from 100,000 tickets to a million, of which a tenth are linked."""

import json
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from featsel.base.arrays import mask_of
from scripts.benchmark import tickets
from scripts.benchmark.grow import varied
from scripts.benchmark.table import add_row
from scripts.benchmark.timing import featsel

SIZES = (100_000, 1_000_000)
_FIGURES = (
    "{:,.0f} and {:,.0f} s ({:.1f} times)",
    "shuffles {:,.2f} and {:,.2f} MB ({:.1f} times)",
    "driver {:.2f} and {:.2f} GB",
)
_QUERIES, _NEW_TICKETS, _FILE_ROWS = 2_000, 2_000, 25_000
_PRODUCT_ROWS, _SHARED_WORDS, _LIKE_RANKS = 100_000, 200, 200
# Nothing comes to the driver, as at sizes that are past any budget.
_SPARK = ("--engine", "spark", "--set", "engine.driver_budget_mb=0", "--conf", "spark.driver.memory=4g")


class Cost(NamedTuple):
    seconds: float
    shuffled_mb: float
    driver_gb: float


def growth(arguments: Namespace) -> None:
    small, large = map(_costs, SIZES)
    for command in small:
        figures = (
            template.format(few, many, many / few)
            for template, few, many in zip(_FIGURES, small[command], large[command], strict=True)
        )
        add_row(f"`{command}` at 100,000 and a million tickets", "; ".join(figures))


def _costs(count: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model, output = ("--model", folder / "model"), ("--output", folder / "found")
        _write(folder / "cases", tickets.CASES, 0, count)
        _write(folder / "new", tickets.QUERIES, count, _NEW_TICKETS)
        _write(folder / "queries", tickets.QUERIES, 0, _QUERIES)
        _links(count).to_csv(folder / "links.csv", index=False)
        commands = {
            "fit": (folder / "cases", *tickets.FLAGS, "--links", folder / "links.csv"),
            "add": (folder / "new",),
            "retrieve": (folder / "queries", *output),
            "duplicates": output,
        }
        return {command: _cost(command, *words, *model) for command, words in commands.items()}


def _write(folder: Path, source: str, first: int, count: int) -> None:
    """Each ticket has half the words of two real ones. In each file, the last fifth are near copies.

    Two tickets that share a long real one are alike. So each 100,000 are about another product, or ten times
    the tickets would have over twenty times the near copies.
    """
    tickets.queries()
    real = pc.split_pattern_regex(pq.read_table(source)["text"].combine_chunks(), " +")
    rows, rng = min(count, _FILE_ROWS), np.random.default_rng(first)
    folder.mkdir()
    for start in range(first, first + count, rows):
        words = _of_product(real, start // _PRODUCT_ROWS if source == tickets.CASES else 0)
        halves = [_half_of(words.take(rng.integers(len(words), size=rows * 4 // 5)), rng) for _ in range(2)]
        texts = pc.binary_join_element_wise(*halves, " ")
        texts = pa.concat_arrays([texts, varied(pc.split_pattern(texts[: rows // 5], " "), start)])
        numbers = np.arange(start, start + rows)
        columns = {
            "id": pa.array(numbers).cast(pa.string()),
            "title": pc.utf8_slice_codeunits(pc.replace_substring_regex(texts, r"(?s)\n.*", ""), 0, 200),
            "text": texts,
            "created": pa.array((10**9 + 600 * numbers) * 10**6, pa.timestamp("us", "UTC")),
        }
        pq.write_table(pa.table(columns), folder / f"{start}.parquet", row_group_size=5000)


def _of_product(words: pa.ListArray, product: int) -> pa.ListArray:
    """With each word swapped for one that is about as common. The commonest stay, and so do line breaks."""
    encoded, rng = pc.dictionary_encode(words.values), np.random.default_rng(product)
    codes = encoded.indices.to_numpy()
    by_uses = np.argsort(-np.bincount(codes), kind="stable")[_SHARED_WORDS:]
    by_uses = by_uses[~mask_of(pc.match_substring(encoded.dictionary, "\n"))[by_uses]]
    swapped = np.arange(len(encoded.dictionary))
    swapped[by_uses] = by_uses[np.lexsort((rng.random(len(by_uses)), np.arange(len(by_uses)) // _LIKE_RANKS))]
    return pa.ListArray.from_arrays(words.offsets, encoded.dictionary.take(swapped[codes]))


def _half_of(words: pa.ListArray, rng: np.random.Generator) -> pa.Array:
    kept = np.flatnonzero(rng.random(len(words.values)) < 0.5)
    return pc.binary_join(
        pa.ListArray.from_arrays(kept.searchsorted(words.offsets), words.values.take(kept)), " "
    )


def _links(count: int) -> pd.DataFrame:
    """Half of the copies are linked to their originals."""
    numbers = np.arange(count)
    later = numbers[numbers % _FILE_ROWS >= _FILE_ROWS * 9 // 10]
    return pd.DataFrame({"id": later, "duplicate_of": later - _FILE_ROWS * 4 // 5})


def _cost(*words: object) -> Cost:
    """Spark's log of events has the bytes that each task wrote to a shuffle."""
    with tempfile.TemporaryDirectory() as events:
        settings = {"enabled": "true", "dir": events, "compress": "false", "rolling.enabled": "false"}
        flags = [word for key, own in settings.items() for word in ("--conf", f"spark.eventLog.{key}={own}")]
        started = time.perf_counter()
        peaks = featsel(*words, *_SPARK, *flags)
        seconds = time.perf_counter() - started
        with next(Path(events).glob("local-*")).open() as log:
            tasks = [json.loads(line) for line in log if line.startswith('{"Event":"SparkListenerTaskEnd"')]
    shuffled = sum(task["Task Metrics"]["Shuffle Write Metrics"]["Shuffle Bytes Written"] for task in tasks)
    print(words[0], cost := Cost(seconds, shuffled / 1e6, peaks["driver"] / 2**30), flush=True)
    return cost
