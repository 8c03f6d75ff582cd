"""Regenerate the tables of docs/results.md and its charts from the public corpora.

Run `python -m scripts.figures` with FEATSEL_CORPORA set. Every figure comes from `featsel evaluate`.
"""

import contextlib
import io
import json
import re

import pandas as pd
from matplotlib.figure import Figure
from pyspark.sql import SparkSession

from featsel import CaseRetriever, read_corpus
from featsel.cli.launch import open_session
from featsel.cli.main import main
from featsel.evaluation.charts import LOOKS, as_svg, styled
from featsel.evaluation.comparison import GATED_NOTICE
from featsel.settings import EngineSettings
from scripts.corpora import PAIRS, ROOT, corpus

DOCS = ROOT / "docs"
REPORTS = ROOT / ".cache" / "reports"
COUNTS = (5, 20, 60)
PLAIN = (
    "concepts.class_share=0",
    "concepts.class_focus=0",
    "concepts.phrase_weight=0",
    "concepts.significance=1",
)
# Table 1 of the paper: whether the first method beats the second, on each task in turn.
CLAIMS = {
    ("boost", "base"): "––✗✗",
    ("boostgen", "basegen"): "✓✓✓✗",
    ("basegen", "base"): "✓✓✓✓",
    ("boostgen", "boost"): "✓✓✓✓",
}


def featsel(*words: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if main([*map(str, words), "--overwrite", "--quiet"]):
            raise SystemExit(1)


def evaluated(name: str, *words: object, table: str = "results.csv") -> pd.DataFrame:
    print(name, flush=True)
    featsel("evaluate", *words, "--output", REPORTS / name)
    return pd.read_csv(REPORTS / name / table)


def sets(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("--set", setting)]


def two_class_tasks() -> dict[str, list[object]]:
    groups = {name: [corpus("20_newsgroups") / pattern] for name, pattern in PAIRS.items()}
    return {"LingSpam": [corpus("lingspam_public"), "--label-from-path", "^spmsg"], **groups}


def publish(name: str, corner: str, rows: dict[str, dict[str, str]]) -> None:
    """Replace the table between the page's two comments of this name."""
    columns = list(next(iter(rows.values())))
    lines = [
        [corner, *columns],
        ["---"] * (len(columns) + 1),
        *([title, *row.values()] for title, row in rows.items()),
    ]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    page, found = re.subn(
        f"(?s)(<!-- {name} -->\n).*?(<!-- /{name} -->)",
        lambda m: m[1] + table + m[2],
        (DOCS / "results.md").read_text(),
    )
    assert found == 1, f"docs/results.md has no place for {name}"
    (DOCS / "results.md").write_text(page)


def default_method() -> None:
    tasks = {name: [*source, "--features", 20] for name, source in two_class_tasks().items()}
    tasks["20 groups"] = [corpus("20_newsgroups"), "--features", 100, "--splits", 1]
    bank = corpus("banking77")
    tasks["Banking77"] = [
        bank / "train.csv",
        "--test",
        bank / "test.csv",
        "--label-col",
        "category",
        "--features",
        100,
    ]
    variants = {
        "`concepts`, concepts alone (`--share 1`)": sets("concepts.share=1"),
        "`concepts`, blended with plain TF-IDF only": sets(*PLAIN),
        "`concepts`, without the class profile": sets(PLAIN[0]),
    }
    rows: dict[str, dict[str, float]] = {}
    for task, words in tasks.items():
        means = (
            evaluated(task, *words, "--methods", "base,lsi,tfidf,concepts").groupby("method").accuracy.mean()
        )
        found = {f"`{method}`": means[method] for method in ("base", "lsi", "tfidf")}
        for number, (title, flags) in enumerate(variants.items()):
            found[title] = evaluated(
                f"{task}-{number}", *words, "--methods", "concepts", *flags
            ).accuracy.mean()
        for title, accuracy in (found | {"**`concepts`**": means["concepts"]}).items():
            rows.setdefault(title, {})[task] = 100 * accuracy
    publish(
        "default",
        "",
        {title: {task: f"{value:.1f}" for task, value in row.items()} for title, row in rows.items()},
    )

    figure = Figure((8.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for place, method in enumerate(("base", "lsi", "tfidf", "concepts")):
        row = rows.get(f"`{method}`") or rows["**`concepts`**"]
        bars = axes.bar(
            [at + 0.21 * (place - 1.5) for at in range(len(row))],
            row.values(),
            0.2,
            color=LOOKS[method][0],
            label=method,
        )
        axes.bar_label(bars, fmt="%.0f", fontsize=8)
    axes.set_xticks(range(len(tasks)), tasks)
    axes.set(ylabel="Accuracy of 3 nearest cases, %", ylim=(0, 105))
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    (DOCS / "accuracy.svg").write_bytes(as_svg(figure))


def first_paper() -> None:
    flags = [
        "--config",
        ROOT / "conf/wiratunga-koychev-massie.toml",
        "--stop-words",
        corpus("smart_stop_words.txt"),
    ]
    accuracies: dict[str, dict[str, str]] = {}
    verdicts: dict[str, dict[str, str]] = {}
    figure = Figure((9, 5.2), layout="constrained")
    grid = figure.subplots(2, 4, sharex=True, sharey="col")
    for column, (task, source) in enumerate(two_class_tasks().items()):
        marks = {pair: [claims[column]] for pair, claims in CLAIMS.items()}
        for axes, protocol in zip(grid[:, column], ("class-gated", "blind"), strict=True):
            name, note = f"{task}-{protocol}", GATED_NOTICE if protocol == "class-gated" else protocol
            means = (
                100
                * evaluated(name, *source, *flags, "--protocol", protocol)
                .groupby(["method", "features"])
                .accuracy.mean()
            )
            for method in ("base", "boost", "basegen", "boostgen"):
                title = f"`{method}`, {note}" if method.endswith("gen") else f"`{method}`"
                accuracies.setdefault(title, {})[task] = " / ".join(
                    f"{means[method, count]:.1f}" for count in COUNTS
                )
                axes.plot(
                    means[method], color=LOOKS[method][0], marker=LOOKS[method][1], markersize=3, label=method
                )
            axes.set_title(f"{task}\n{note}", fontsize=9)
            tests = pd.read_csv(REPORTS / name / "significance.csv").query("features == 'all'")
            wins = tests.set_index(["method", "baseline"]).significant
            for pair in CLAIMS:
                marks[pair].append("✓" if wins[pair] else "✗" if wins[pair[::-1]] else "–")
        for (method, baseline), three in marks.items():
            verdicts.setdefault(f"`{method}` against `{baseline}`", {})[task] = " / ".join(three)
    publish("wkm", "", accuracies)
    publish("significance", "", verdicts)
    figure.supxlabel("Features", fontsize=10)
    figure.supylabel("Accuracy, %", fontsize=10)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    (DOCS / "generalisation.svg").write_bytes(as_svg(figure))


def second_paper() -> None:
    paper = ["--config", ROOT / "conf/do-hui-fong.toml"]
    variants = {f"`{method}`": [*paper, "--methods", method] for method in ("df", "ts", "ar", "rar")}
    variants["`rar`, bodies of two terms"] = [*variants["`rar`"], "--max-body", 2]
    variants["`ts`, `ts.vectors=tfidf`"] = [*variants["`ts`"], *sets("ts.vectors=tfidf")]
    variants["`rar`, `conf/strongest-rules.toml`"] = [
        "--config",
        ROOT / "conf/strongest-rules.toml",
        "--methods",
        "rar",
    ]
    rows: dict[str, dict[str, str]] = {}
    for name in ("KDD", "WWW"):
        source = [
            corpus(f"abstracts_{name.lower()}.jsonl"),
            "--keywords-col",
            "keywords",
            "--stop-words",
            corpus("smart_stop_words.txt"),
        ]
        for title, flags in variants.items():
            precision = evaluated(name, *source, *flags, table="rankings.csv").set_index("k").precision
            relevant = json.loads((REPORTS / name / "run.json").read_text())["counts"]["relevant"]
            rows.setdefault(title, {})[name] = f"{precision[relevant // 2]:.2f} / {precision[relevant]:.2f}"
    publish("dhf", "", rows)


def coarse_labels(spark: SparkSession) -> None:
    """Trained on six broad labels, do the neighbours still come from the query's own group of the 20?"""
    posts = read_corpus(spark, corpus("20_newsgroups")).toPandas().sort_values("id")
    posts["group"] = posts.label
    posts["label"] = [
        "religion" if re.search("relig|atheism", group) else group.split(".")[0] for group in posts.group
    ]
    place = posts.sample(frac=1, random_state=0).groupby("group").cumcount().reindex(posts.index)
    train, test = (
        spark.createDataFrame(posts[place < 200]),
        spark.createDataFrame(posts[place.between(200, 399)]),
    )
    shares = {}
    for title, params in {
        "`tfidf`": {"method": "tfidf"},
        "concepts alone": {"settings": {"concepts.share": 1}},
        "`concepts`": {},
    }.items():
        found = CaseRetriever(explain=False, **params).fit(train).transform(test).toPandas()
        groups = [ids.str.partition("/")[0] for ids in (found.query_id, found.case_id)]
        shares[title] = f"{100 * (groups[0] == groups[1]).mean():.1f}"
    publish("coarse", "", {"Neighbours from the query's own group, %": shares})


if __name__ == "__main__":
    with contextlib.ExitStack() as cleanup, styled():
        session = open_session("figures", EngineSettings(), {}, False, cleanup)
        default_method()
        coarse_labels(session)
        first_paper()
        second_paper()
