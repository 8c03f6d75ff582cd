"""A case base in use: many adds, and duplicates."""

import random
import statistics
import tempfile
import time
from argparse import Namespace

import pandas as pd
import psutil

from featsel import CaseRetriever
from scripts.benchmark.grow import COPY_SIZE, QUERY_COPY, grown
from scripts.benchmark.timing import PARTITIONED, featsel, measured, session


def adds(arguments: Namespace) -> None:
    """Each adds 100 cases and replaces 100. The figures are medians of the five adds up to the nth."""
    new = pd.read_parquet(grown(COPY_SIZE, QUERY_COPY))
    for name, settings in (("default", {}), ("partitioned", PARTITIONED)):
        with session() as spark:
            model, costs = CaseRetriever(settings=settings).fit(spark.read.parquet(grown(COPY_SIZE))), []
            runtime = spark._jvm.java.lang.Runtime.getRuntime()
            for night in range(100):
                frame, started = (
                    spark.createDataFrame(new[100 * night : 100 * night + 200]),
                    time.perf_counter(),
                )
                model = model.add(frame)
                seconds = time.perf_counter() - started
                runtime.gc()
                heap = runtime.totalMemory() - runtime.freeMemory()
                costs.append((seconds, psutil.Process().memory_info().rss / 2**20, heap / 2**20))
            assert model.numCases == COPY_SIZE + 10_100
            for nth in (5, 100):
                seconds, driver, heap = map(statistics.median, zip(*costs[nth - 5 : nth], strict=True))
                print(
                    f"add {nth}, {name}: {seconds:.2f} s, driver {driver:.0f} MB, Java's heap {heap:.0f} MB",
                    flush=True,
                )


def duplicates(arguments: Namespace) -> None:
    """Each text is lines of twelve different posts.

    One in 20 gets a copy, with a line more or a tenth less.
    """
    rng, works = random.Random(0), []
    lines = [
        line
        for text in pd.read_parquet(grown(COPY_SIZE)).text
        for line in text.split("\n")
        if 5 < len(line.split()) < 30
    ]

    def copy_of(text: str) -> str:
        kept = (word for word in text.split(" ") if rng.random() >= 0.1)
        return f"{text}\n{rng.choice(lines)}" if rng.random() < 0.5 else " ".join(kept)

    for size in (arguments.documents // 10, arguments.documents):
        copies = size // 20
        texts = ["\n".join(rng.choices(lines, k=12)) for _ in range(size - copies)]
        frame = pd.DataFrame({"id": range(size), "text": [*texts, *map(copy_of, texts[:copies])]})
        with tempfile.TemporaryDirectory() as folder:
            frame.to_parquet(f"{folder}/cases.parquet", row_group_size=5000)
            featsel("fit", f"{folder}/cases.parquet", "--model", f"{folder}/model")
            works.append(
                measured(
                    f"duplicates, {size:,}",
                    "duplicates",
                    "--model",
                    f"{folder}/model",
                    "--output",
                    f"{folder}/groups",
                )
            )
            found = (
                pd.read_parquet(f"{folder}/groups")
                .astype({"case_id": int, "first_id": int})
                .query("case_id != first_id")
            )
        right = (found.case_id - found.first_id == len(texts)).sum()
        print(
            f"{right / copies:.1%} of {copies:,} copies are grouped, and {len(found) - right} other cases",
            flush=True,
        )
    print(f"duplicates: 10x the cases take {works[1] / works[0]:.1f}x the work", flush=True)
