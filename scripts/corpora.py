"""The public corpora, found through FEATSEL_CORPORA and unpacked once into .cache/."""

import os
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MISSING = "set FEATSEL_CORPORA to the folder of public corpora (see docs/results.md)"
PAIRS = {
    "RelPol": "talk.{religion,politics}.misc",
    "MacPc": "comp.sys.{mac,ibm.pc}.hardware",
    "SpcMed": "sci.{space,med}",
}


def published() -> Path | None:
    folder = os.environ.get("FEATSEL_CORPORA")
    return (ROOT / folder).resolve() if folder else None


def corpus(name: str) -> Path:
    """A file or folder of the collection. An archive is named without its .tar.gz."""
    folder = published()
    if folder is None:
        raise SystemExit(f"This needs real data: {MISSING}.")
    if (folder / name).exists():
        return folder / name
    unpacked = ROOT / ".cache" / name
    if not unpacked.exists():
        unpacked.parent.mkdir(exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=unpacked.parent) as partial,
            tarfile.open(folder / f"{name}.tar.gz") as tar,
        ):
            tar.extractall(partial, filter="data")
            try:
                Path(partial, name).rename(unpacked)
            except OSError:
                if not unpacked.exists():  # or another process has just unpacked it
                    raise
    return unpacked
