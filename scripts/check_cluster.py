"""Prove the shipped archive on a real standalone cluster, losing executors on the way.

Run `scripts/package onnxruntime tokenizers huggingface_hub`,
then `python -m scripts.check_cluster` with FEATSEL_CORPORA set.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil
import pyspark

from scripts.corpora import ROOT, corpus

SPARK_HOME = pyspark.__path__[0]
BARE_PATH = f"{sys.base_prefix}/bin:/usr/bin:/bin"
FATAL_JOBS = (12, 24)  # by then, each command has cached blocks that it still needs
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | {"SPARK_LOCAL_IP": "127.0.0.1"}


def submit(master: str, job: str, *flags: object, python: str = "./featsel.pex") -> subprocess.Popen[str]:
    options = subprocess.check_output(["scripts/spark-conf", "conf/spark-standalone.properties"], cwd=ROOT)
    command = [f"{SPARK_HOME}/bin/spark-submit", *options.decode().split()]
    command += ["--master", master, "--executor-cores", "1", "--executor-memory", "2g"]
    for setting in (
        f"spark.pyspark.python={python}",
        "spark.ui.enabled=false",
        "spark.driver.host=127.0.0.1",
    ):
        command += ["--conf", setting]
    command += [f"jobs/{job}.py", *map(str, flags), "--set", "engine.driver_budget_mb=0"]
    environment = ENVIRONMENT | {"PATH": BARE_PATH, "SPARK_HOME": SPARK_HOME}
    return subprocess.Popen(
        command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def finish(job: subprocess.Popen[str], code: int = 0) -> str:
    output = job.communicate()[0]
    assert job.returncode == code, output[-4000:]
    return output


def featsel(*words: object) -> str:
    command = [sys.executable, "-m", "featsel", *map(str, words), "--quiet"]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def kill_an_executor(state: Path) -> None:
    """The newest that our first worker started."""
    worker = psutil.Process(int((state / "worker1.pid").read_text()))
    while not (executors := [own for own in worker.children() if own.name() == "java"]):
        time.sleep(0.2)  # the last one's successor is on its way
    max(executors, key=psutil.Process.create_time).kill()


def with_losses(job: subprocess.Popen[str], folder: Path, command: str) -> None:
    """Kill an executor as each of some of Spark's jobs starts. The command must still succeed."""
    log, kills = [], 0
    for line in job.stdout or ():
        log.append(line)
        if any(
            f"Got job {number} " in line or f"Got map stage job {number} " in line for number in FATAL_JOBS
        ):
            kill_an_executor(folder / "state")
            kills += 1
    assert job.wait() == 0, "".join(log[-40:])
    assert kills == len(FATAL_JOBS) and any("Lost executor" in line for line in log)
    print(f"`{command}` lost {kills} executors, and finished.", flush=True)


def check(master: str, folder: Path) -> None:
    posts = corpus("20_newsgroups")
    refusal = finish(submit(master, "fit", posts, "--model", folder / "none", python="python3"), code=2)
    assert "no featsel" in refusal, refusal[-4000:]
    print("Without the archive, the executors have no featsel, and the job says so.", flush=True)

    with_losses(submit(master, "fit", posts, "--model", folder / "cluster"), folder, "fit")
    featsel("fit", posts, "--model", folder / "local")
    models = [
        json.loads(featsel("inspect", "--model", folder / name, "--json")) for name in ("cluster", "local")
    ]
    assert models[0] == models[1]
    more = folder / "more.csv"
    rows = [
        (f"new-{path.name}", path.read_text("latin-1")) for path in sorted((posts / "sci.space").iterdir())
    ]
    pd.DataFrame(rows, columns=["id", "text"]).to_csv(more, index=False)
    with_losses(submit(master, "add", more, "--model", folder / "cluster"), folder, "add")
    featsel("add", more, "--model", folder / "local")
    for command, *source in (["retrieve", posts / "sci.med"], ["duplicates"]):
        compare(master, folder, command, *source)
    tickets, embed = ROOT / "featsel/data/tickets.csv", ["--embed", "Xenova/all-MiniLM-L6-v2", "--overwrite"]
    # With so many that wait for their cases, the links stay in the cluster.
    waiting = "".join(f"W-{number},W-{number + 1}\n" for number in range(0, 3_000, 2))
    (folder / "links.csv").write_text(tickets.with_name("links.csv").read_text() + waiting)
    links = ["--links", folder / "links.csv"]
    finish(submit(master, "fit", tickets, "--model", folder / "cluster", *embed, *links))
    featsel("fit", tickets, "--model", folder / "local", *embed, *links)
    assert list((folder / "cluster").glob("data/*/links/part-*"))
    compare(master, folder, "retrieve", tickets)
    assert "probability" in (folder / "cluster.csv").read_text().partition("\n")[0]
    print("The cluster's model, answers and duplicates equal the local ones, also with meaning and links.")


def compare(master: str, folder: Path, command: str, *source: Path) -> None:
    flags = {
        side: [*source, "--model", folder / side, "--output", folder / f"{side}.csv", "--overwrite"]
        for side in ("cluster", "local")
    }
    job = submit(master, command, *flags["cluster"])
    if command == "duplicates":
        with_losses(job, folder, command)
    else:
        finish(job)
    featsel(command, *flags["local"])
    assert (folder / "cluster.csv").read_bytes() == (folder / "local.csv").read_bytes()


if __name__ == "__main__":
    work = Path(tempfile.mkdtemp(prefix="featsel-cluster-"))
    cluster = ENVIRONMENT | {"FEATSEL_CLUSTER_DIR": str(work / "state"), "PYTHON": sys.executable}
    address = subprocess.check_output([ROOT / "scripts/cluster", "start"], env=cluster, text=True).strip()
    try:
        check(address, work)
    finally:
        subprocess.run([ROOT / "scripts/cluster", "stop"], env=cluster, check=True)
    shutil.rmtree(work)
