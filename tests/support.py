"""Small corpora and files for tests."""

import base64
import csv
import os
import random
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import featsel
from featsel.base.arrays import id_keys, offsets_of
from featsel.base.settings import EngineSettings, Settings
from featsel.documents.cells import kept_name
from featsel.documents.labels import value_lists
from featsel.documents.roles import Roles
from featsel.engine.block import NO_LABEL, Block
from featsel.engine.blocks import LocalBlocks
from featsel.files.base import LocalFiles
from featsel.model.answering import Search
from featsel.model.fitted import Fitted
from featsel.model.fitting import Plan, fit
from featsel.operations.engines import LocalEngine
from featsel.record.tickets import Shape
from featsel.search.segment import Content
from featsel.store.drafts import Draft
from featsel.store.format3 import record_of
from featsel.store.models import write_fitted
from featsel.store.packing import MAGIC, pack, unpack, verify
from featsel.store.versions import Store
from featsel.text.analysis import Analysis
from featsel.text.stop_words import text_rules
from featsel.vocabulary.corpus import Corpus
from featsel.vocabulary.selection.methods import select
from scripts.corpora import ROOT

ENGINES = ["local", pytest.param("spark", marks=pytest.mark.spark)]
FIXTURES = ROOT / "tests" / "fixtures"
INPUTS = FIXTURES / "inputs"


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


def table_of(rows, kept=()):
    """From Docs, texts, or dicts of id, text and any of label, title, time and the kept columns."""
    rows = [
        row
        if isinstance(row, dict)
        else {"id": str(n), "text": row}
        if isinstance(row, str)
        else vars(row) | {"text": row.text}
        for n, row in enumerate(rows, 1)
    ]
    names = {"id": "id", "label": "label", "content": "text"} | {
        kept_name(at): name for at, name in enumerate(kept)
    }
    names |= {name: name for name in ("title", "time") if any(name in row for row in rows)}
    columns = {inner: pa.array([row.get(name) for row in rows], pa.string()) for inner, name in names.items()}
    return pa.table(columns | {"labels_0": value_lists(columns["label"])})


def model_of(rows, settings=None, blocks=1, kept=(), **lists):
    """A model and its cases, with no JVM."""
    given = {"text.min_df": 1, **(settings or {})}
    plan = Plan.of(given, any(table_of(rows)["label"].is_valid().to_pylist()))
    rules = replace(
        text_rules("english", None),
        tokeniser=1 if plan.is_the_papers else given.get("text.tokeniser", 3),
        **lists,
    )
    chosen, tables = (
        Settings().updated(given),
        [table_of(rows[start::blocks], kept) for start in range(blocks)],
    )
    model, cases = fit(LocalBlocks(tables), Analysis(rules, chosen.retrieval.excerpt), plan, chosen)
    return model, replace(cases, kept=replace(cases.kept, names=tuple(kept)))


def answers(fitted, queries, k=3, **options):
    model, cases = fitted
    search = Search.over(model, cases, k, **options)
    return search.rows(table_of(queries), search.segments_of(cases).items).to_pylist()


def save(path, model, cases, roles=None, files=None):
    store = Store(files or LocalFiles(), str(path), "model")
    with Draft(store, store.latest_number()) as draft:
        draft.publish(
            **write_fitted(
                draft,
                Fitted(
                    model,
                    cases,
                    record_of(cases, Shape(cases.kept)),
                    Roles(keep_cols=cases.kept.names, **(roles or {})),
                ),
            )
        )
    return path


def engine_named(request, name):
    """On Spark, nothing comes to the driver."""
    if name == "local":
        return LocalEngine()
    from featsel.spark.engine import SparkEngine

    return SparkEngine(request.getfixturevalue("spark"), EngineSettings(driver_budget_mb=0))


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


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = Counter(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    @property
    def charts(self):
        return [
            base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")).decode()
            for source in self.sources
        ]


def code_blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL)


def linked_rows(corpus, name, part):
    """Of a linked corpus, as `table_of` takes them."""
    frame = pd.read_parquet(corpus(f"linked/{name}/{part}.parquet")).fillna({"title": "", "body": ""})
    return [
        {"id": row.id, "title": row.title, "text": f"{row.title}\n{row.body}".strip()}
        for row in frame.itertuples()
    ]


def new_process(*arguments, env=None, cwd=ROOT):
    """Python in a process of its own, and so with a JVM of its own."""
    environment = {**os.environ, "SPARK_DRIVER_MEMORY": "1g", "SPARK_LOCAL_IP": "127.0.0.1", **(env or {})}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", env=environment, cwd=cwd, timeout=600
    )


def help_desk():
    """The demo's model-written tickets, with a title, a day each and a team; and their links."""
    data = Path(featsel.__file__).parent / "data"
    rows = [
        {
            "id": row["id"],
            "title": row["text"],
            "body": "",
            "label": row["label"],
            "team": "desk" if row["label"] in ("printing", "hardware", "software") else "systems",
            "resolution": row["resolution"],
            "created": str(np.datetime64("2026-01-01") + at),
        }
        for at, row in enumerate(read_csv(data / "tickets.csv"))
    ]
    return rows, [tuple(row.values()) for row in read_csv(data / "links.csv")]


def stored_cases(path):
    """The live cases of a stored model, by id."""
    segments = featsel.CaseBase.open(path)._held.fitted.cases.segments.items
    return {row["id"]: row for own in segments for row in own.table.filter(own.is_live).to_pylist()}


def stored_links(path):
    links = featsel.CaseBase.open(path)._held.fitted.cases.links.whole
    return {frozenset(links.ends["id"].take(pair).to_pylist()) for pair in links.edges}


def tracker(reports=400, seed=0):
    """Model-written reports, a fifth of them repeats of a recent one, and their links."""
    rng, rows, links = random.Random(seed), [], []
    words = [f"{a}{b}{c}x" for a in "bdfgklm" for b in "aeiou" for c in "nprstvz"]
    for number in range(reports):
        row = {"title": rng.sample(words, 4), "body": rng.sample(words, 14), "part": rng.choice("abc")}
        if rows and rng.random() < 0.2:
            first = rng.choice(rows[-40:])
            row = {
                name: first[name].split()[: rng.randint(1, len(own) - 1)] + own[:3]
                for name, own in row.items()
                if name != "part"
            }
            row["part"] = first["part"]
            links.append((f"R-{number}", first["id"]))
        facts = {
            "id": f"R-{number}",
            "created": str(np.datetime64("2025-01-01T00:00") + 600 * (number - number % 2)),
        }
        rows.append(row | facts | {name: " ".join(row[name]) for name in ("title", "body")})
    return rows, links


TRACKER = {"text_cols": ["title", "body"], "time_col": "created"}
TRACKER_FLAGS = ("--text-col", "title", "--text-col", "body", "--time-col", "created")


def write_records(path, rows):
    return write_csv(path, list(rows[0]), [list(row.values()) for row in rows])


def stored_bytes(path):
    """All that a model's folder holds, with what is compressed expanded."""
    found = []
    for file in sorted(own for own in Path(path).rglob("*") if own.is_file()):
        found.append(data := file.read_bytes())
        if file.name.startswith("part-") and MAGIC in data[:4096]:
            found.append(pack(unpack(pa.py_buffer(data[verify([data]) :]), Content)))
        elif file.parent.name.startswith("tickets-") and file.suffix == ".parquet":
            found.append(str(pq.read_table(file).to_pylist()).encode())
    return b"".join(found)
