"""Small corpora and files for tests."""

import csv
import os
import random
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from featsel.arrays import id_keys, offsets_of
from featsel.engine.block import NO_LABEL, Block
from featsel.engine.corpus import Corpus
from featsel.selection.methods import select
from featsel.settings import Settings
from featsel.spark.blocks import LocalBlocks
from scripts.corpora import ROOT


@dataclass(frozen=True)
class Doc:
    id: str
    terms: frozenset
    label: str | None = None

    @property
    def text(self):
        return " ".join(sorted(self.terms))


def docs_of(*rows):
    """From ("some terms", label) pairs."""
    return [Doc(f"d{number}", frozenset(text.split()), label) for number, (text, label) in enumerate(rows)]


def synthetic(count, classes=2, seed=0, prefix="d", width=48):
    """Each class has two topics, whose terms go together. No stemmer or stop list changes these terms."""
    rng, docs = random.Random(seed), []
    for number in range(count):
        label = number % classes
        topic = 2 * label + rng.randrange(2)
        terms = {
            f"w{t:02}" for t in range(width) if rng.random() < (0.4 if t % (2 * classes) == topic else 0.08)
        }
        docs.append(Doc(f"{prefix}{number}", frozenset(terms or {"w00"}), f"c{label}"))
    return docs


def block_of(docs, terms, classes=()):
    number = {term: position for position, term in enumerate(terms)}
    rows = [sorted(number[term] for term in doc.terms if term in number) for doc in docs]
    return Block(
        pa.array([doc.id for doc in docs], pa.string()),
        id_keys(doc.id for doc in docs),
        np.array([classes.index(doc.label) if doc.label in classes else NO_LABEL for doc in docs], np.int32),
        np.array([len(doc.terms) for doc in docs]),
        offsets_of([len(row) for row in rows]).astype(np.int32),
        np.array([term for row in rows for term in row], np.int32),
        len(terms),
    )


def local_corpus(docs, blocks=1):
    """A corpus that needs no JVM."""
    terms = sorted({term for doc in docs for term in doc.terms})
    classes = tuple(sorted({doc.label for doc in docs} - {None}))
    parts = [block_of(docs[start::blocks], terms, classes) for start in range(blocks)]
    return Corpus(LocalBlocks(parts), pa.array(terms), pa.array(terms), classes, len(docs))


def fitted(docs, method, features=8, blocks=1, gated=False, settings=None):
    chosen = Settings().updated({"selection.features": features, **(settings or {})})
    return select(local_corpus(docs, blocks), method, chosen, gated)


def outline(features):
    """Described features as (head, [body, ...])."""
    return [(feature["term"], [tuple(rule["body"]) for rule in feature["rules"]]) for feature in features]


def frame_of(spark, docs):
    return spark.createDataFrame(
        [(d.id, d.text, d.label) for d in docs], "id string, text string, label string"
    )


def write_csv(path, header, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def new_process(*arguments, env=None, cwd=ROOT):
    """Python in a process of its own, and so with a JVM of its own."""
    environment = {**os.environ, "SPARK_DRIVER_MEMORY": "1g", "SPARK_LOCAL_IP": "127.0.0.1", **(env or {})}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", env=environment, cwd=cwd, timeout=600
    )
