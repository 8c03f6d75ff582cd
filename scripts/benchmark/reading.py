"""The memory that reading one large file takes."""

import json
import tempfile
from argparse import Namespace
from itertools import cycle
from pathlib import Path

import pandas as pd

from scripts.benchmark.grow import COPY_SIZE, grown
from scripts.benchmark.timing import measured

_FORMS = {
    "mail.mbox": (
        "",
        lambda text: (
            "From \nSubject: " + text.replace("\n", "\n\n", 1).replace("\nFrom ", "\n>From ") + "\n\n"
        ),
        "",
    ),
    "array.json": ("[", lambda text: json.dumps({"text": text}) + ",", '{"text": "last"}]'),
}


def large_files(arguments: Namespace) -> None:
    for name, (start, written, end) in _FORMS.items():
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, name).open("wb") as file:
                file.write(start.encode())
                texts = cycle(pd.read_parquet(grown(COPY_SIZE)).text)
                while file.tell() < 2**30:
                    file.write(written(next(texts)).encode())
                file.write(end.encode())
            measured(
                f"rank, 1 GB {name}",
                "rank",
                Path(folder, name),
                "--method",
                "df",
                "--top",
                10,
                "--output",
                f"{folder}/top.csv",
            )
