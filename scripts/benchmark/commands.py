"""Whole commands, from start to exit, with the peak memory of each kind of process."""

import json
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from scripts.benchmark.grow import QUERY_COPY, grown
from scripts.corpora import corpus

_SMALL_JVM = ["--conf", "spark.driver.memory=4g"]
_PARTITIONED = ["--set", "engine.driver_budget_mb=0", *_SMALL_JVM]


def measured(title: str, *words: object) -> float:
    """Prints time and memory, and returns the seconds of work: all but starting Python and Spark."""
    peaks: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        record, started = Path(folder, "run.json"), time.perf_counter()
        command = [sys.executable, "-m", "featsel", *map(str, words), "--quiet", "--run-record", str(record)]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as driver:
            while driver.poll() is None:
                with suppress(psutil.Error):
                    for process in [driver, *driver.children(recursive=True)]:
                        kind = (
                            "driver" if process is driver else "JVM" if process.name() == "java" else "worker"
                        )
                        peaks[kind] = max(peaks[kind], _peak_bytes(process))
                time.sleep(0.25)
        seconds = time.perf_counter() - started
        if driver.returncode:
            raise SystemExit(f"{title} failed")
        stages = json.loads(record.read_text())["seconds"]
    work = sum(value for stage, value in stages.items() if stage not in ("total", "starting Spark"))
    memory = ", ".join(f"{kind} {size / 2**30:.2f} GB" for kind, size in sorted(peaks.items()))
    print(f"{title}: {seconds:.1f} s ({work:.1f} s of work); peak {memory}", flush=True)
    return work


def _peak_bytes(process: psutil.Process) -> int:
    """Linux keeps the true peak; elsewhere it is sampled."""
    with suppress(OSError, IndexError):
        return 1024 * int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
    return process.memory_info().rss


def defaults(arguments: Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        posts, model = corpus("20_newsgroups"), ["--model", f"{folder}/model"]
        measured("demo", "demo")
        measured("fit, 19,997 files", "fit", posts, *model)
        measured("retrieve, 19,997 files", "retrieve", posts, *model, "--output", f"{folder}/found")
        flags = [
            "--config",
            "conf/wiratunga-koychev-massie.toml",
            "--stop-words",
            corpus("smart_stop_words.txt"),
        ]
        measured(
            "evaluate, Ling-Spam",
            "evaluate",
            corpus("lingspam_public"),
            "--label-from-path",
            "^spmsg",
            "--output",
            f"{folder}/report",
            *flags,
        )


def scaling(arguments: Namespace) -> None:
    sizes = arguments.documents // 10, arguments.documents
    with tempfile.TemporaryDirectory() as folder:
        for method in ("base", "rar", "boostgen", "concepts"):
            small, large = (
                measured(
                    f"fit {method}, {size:,}",
                    "fit",
                    grown(size),
                    "--method",
                    method,
                    "--model",
                    f"{folder}/{method}-{size}",
                    *_PARTITIONED,
                )
                for size in sizes
            )
            print(f"fit {method}: 10x the documents take {large / small:.1f}x the work", flush=True)
        model = ["--model", f"{folder}/concepts-{sizes[0]}", *_PARTITIONED]
        small, large = (
            measured(
                f"retrieve {count:,} among {sizes[0]:,}",
                "retrieve",
                grown(count, QUERY_COPY),
                "--output",
                f"{folder}/{count}",
                *model,
            )
            for count in (10_000, 100_000)
        )
        print(f"retrieve: 10x the queries take {large / small:.1f}x the work", flush=True)


def million(arguments: Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = ["--model", f"{folder}/model", *_SMALL_JVM]
        measured("fit, 1,000,000", "fit", grown(1_000_000), *model)
        measured(
            "retrieve 10,000 among 1,000,000",
            "retrieve",
            grown(10_000, QUERY_COPY),
            "--output",
            f"{folder}/found",
            *model,
        )
