"""A warm session, and timing two sides in turn."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from pyspark.sql import SparkSession

from featsel.cli.launch import open_session
from featsel.settings import Settings

PARTITIONED = {"engine.driver_budget_mb": 0}
SETTINGS = Settings().updated(PARTITIONED)


@contextmanager
def session() -> Iterator[SparkSession]:
    """The command line's own local session, for featsel and its Spark peers alike."""
    with ExitStack() as cleanup:
        yield open_session("benchmark", SETTINGS.engine, {"spark.driver.maxResultSize": "0"}, False, cleanup)


def race(repeats: int, **sides: Callable[[], Any]) -> tuple[dict[str, float], dict[str, Any]]:
    """Each side's median seconds and its result. The sides take turns, so that noise hits all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    results = {}
    for _ in range(repeats):
        for name, work in sides.items():
            started = time.perf_counter()
            results[name] = work()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(times) for name, times in seconds.items()}, results


def report(work: str, seconds: dict[str, float]) -> None:
    for peer, theirs in seconds.items():
        if peer != "featsel":
            ours = seconds["featsel"]
            print(
                f"{work}: featsel {ours:.2f} s, {peer} {theirs:.2f} s, ratio {theirs / ours:.2f}x", flush=True
            )
