"""A stored folder that changes whole or not at all, without renaming any folder.

Data is written once, under `data/<token>`. It counts from the moment a manifest in `commits/`
names it. docs/stored-format.md describes the layout and the protocol.
"""

import hashlib
import json
import random
import re
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from featsel.errors import FeatselError
from featsel.store import owned
from featsel.store.files import Files, locate

FORMAT_VERSION = 1
# How long a claim may stand before its writer is taken for dead.
CLAIM_SECONDS = 5.0
# A reader may still be using a replaced version, and a writer data that it has not yet published.
READER_SECONDS = 6 * 3600
WRITER_SECONDS = 48 * 3600

_COMMIT = re.compile(r"(\d{8})\.(\d+-[0-9a-f]+)\.(json|claim)")


@dataclass(frozen=True, order=True)
class _Commit:
    number: int
    token: str
    path: str


def new_token() -> str:
    return f"{int(time.time())}-{uuid.uuid4().hex[:12]}"


def token_age(token: str) -> float:
    seconds = token.partition("-")[0]
    return time.time() - int(seconds) if seconds.isdecimal() else 0


@dataclass(frozen=True)
class Store:
    files: Files
    root: str
    kind: str

    @staticmethod
    def at(spark: SparkSession | None, path: str, kind: str) -> "Store":
        return Store(*locate(spark, path), kind)

    def latest_number(self) -> int:
        return max((commit.number for commit in self.commits("json")), default=0)

    def check_writable(self, overwrite: bool) -> int:
        """The version that a writer starting now would replace."""
        owned.check_ours_or_free(self.files, self.root, self.kind)
        number = self.latest_number()
        if number and not overwrite:
            raise owned.already_exists(self.root)
        return number

    def open(self) -> "Version":
        commits = self.commits("json")
        if not commits:
            command = "featsel fit" if self.kind == "model" else "featsel prepare"
            if not self.files.entry(self.root):
                raise FeatselError(f"{self.root} does not exist. Check the path, or make it with {command}.")
            if owned.is_ours(self.files, self.root, self.kind):
                raise self.damaged("it holds no finished version")
            raise FeatselError(f"{self.root} is not a featsel {self.kind}. Give a folder made by {command}.")
        manifest = self._manifest(commits[-1])
        if manifest["format_version"] > FORMAT_VERSION:
            raise FeatselError(
                f"{self.root} has format {manifest['format_version']}, from a newer featsel; "
                f"this one reads up to format {FORMAT_VERSION}. Upgrade featsel."
            )
        if manifest.get("checksum") != _checksum(manifest):
            raise self.damaged("its manifest has been changed")
        return Version(self, commits[-1].number, manifest)

    def draft(self, replaces: int) -> "Draft":
        owned.claim(self.files, self.root, self.kind)
        return Draft(self, replaces + 1)

    def damaged(self, how: str) -> FeatselError:
        return FeatselError(
            f"The {self.kind} at {self.root} is damaged: {how}. "
            "Restore it from a copy, or make it again with --overwrite."
        )

    def commits(self, ending: str) -> list[_Commit]:
        matches = [(_COMMIT.fullmatch(e.name), e.path) for e in self.files.children(f"{self.root}/commits")]
        return sorted(_Commit(int(m[1]), m[2], path) for m, path in matches if m and m[3] == ending)

    def tidy(self) -> None:
        """Delete what no reader or writer can still need. The previous version always stays."""
        commits, needed, retired = self.commits("json"), set[str](), set[str]()
        for position, commit in enumerate(commits):
            keep = position >= len(commits) - 2 or token_age(commits[position + 1].token) < READER_SECONDS
            with suppress(FeatselError):
                (needed if keep else retired).update(p.split("/")[1] for p in self._manifest(commit)["files"])
            if not keep:
                self.files.delete(commit.path)
        for folder in self.files.children(f"{self.root}/data"):
            if folder.name not in needed and (
                folder.name in retired or token_age(folder.name) > WRITER_SECONDS
            ):
                self.files.delete(folder.path)
        for claim in self.commits("claim"):
            if token_age(claim.token) > READER_SECONDS:
                self.files.delete(claim.path)

    def _manifest(self, commit: _Commit) -> dict[str, Any]:
        with suppress(ValueError, KeyError, TypeError):
            manifest = json.loads(self.files.read(commit.path))
            if isinstance(manifest["format_version"], int):
                return {"files": {}, **manifest}
        raise self.damaged(f"{commit.path.removeprefix(self.root + '/')} cannot be read")


def _checksum(manifest: dict[str, Any]) -> str:
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Version:
    store: Store
    number: int
    manifest: dict[str, Any]

    def read(self, name: str) -> bytes:
        path = f"{self.store.root}/{name}"
        if not self.store.files.entry(path):
            raise self.store.damaged(f"{name} is missing")
        data = self.store.files.read(path)
        if hashlib.sha256(data).hexdigest() != self.manifest["files"][name]["sha256"]:
            raise self.store.damaged(f"{name} has been changed")
        return data

    def parts(self, folders: list[str]) -> list[str]:
        """The files of some Parquet folders, once all are seen to be there at their recorded size."""
        store = self.store
        sizes = {e.path: e.size for folder in folders for e in store.files.children(f"{store.root}/{folder}")}
        names = [name for name in self.manifest["files"] if name.rpartition("/")[0] in folders]
        for name in names:
            if sizes.get(f"{store.root}/{name}") != self.manifest["files"][name]["bytes"]:
                raise store.damaged(f"{name} is missing or has been changed")
        return [f"{store.root}/{name}" for name in names]

    def frame(self, spark: SparkSession, folders: list[str], schema: Any) -> DataFrame:
        return spark.read.schema(schema).parquet(*map(self.store.files.for_spark_reader, self.parts(folders)))


class Draft:
    """The next version, invisible until it is published."""

    def __init__(self, store: Store, number: int) -> None:
        self.store, self.number = store, number
        self._folder = f"data/{new_token()}"
        self._files: dict[str, dict[str, Any]] = {}
        self._may_be_visible = False

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure and not self._may_be_visible:
            with suppress(Exception):
                self.store.files.delete(f"{self.store.root}/{self._folder}")

    def write(self, name: str, data: bytes) -> str:
        name = f"{self._folder}/{name}"
        self.store.files.create(f"{self.store.root}/{name}", data)
        self._files[name] = {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        return name

    def write_frame(self, name: str, frame: DataFrame) -> str:
        name, files = f"{self._folder}/{name}", self.store.files
        path = f"{self.store.root}/{name}"
        frame.write.parquet(files.for_spark(path))
        parts = [entry for entry in files.children(path) if entry.name.startswith("part-")]
        if not parts:
            raise owned.not_shared(path)
        self._files |= {f"{name}/{part.name}": {"bytes": part.size} for part in parts}
        return name

    def keep(self, version: Version, names: list[str]) -> None:
        """Share files or folders with an earlier version instead of copying them."""
        for name, facts in version.manifest["files"].items():
            if name in names or name.rpartition("/")[0] in names:
                self._files[name] = facts

    def publish(self, content: dict[str, Any]) -> None:
        """Claim the number, see that no rival has, commit, and see that the claim still stands.

        This needs only that a listing shows what has been written, as on HDFS, S3, GCS and Azure.
        """
        files = self.store.files
        stem = f"{self.store.root}/commits/{self.number:08}.{new_token()}"
        manifest = json.loads(json.dumps({"format_version": FORMAT_VERSION, **content, "files": self._files}))
        files.create(f"{stem}.claim", b"")
        try:
            self._outlast_rivals(f"{stem}.claim")
            self._may_be_visible = True
            files.write(
                f"{stem}.json", json.dumps(manifest | {"checksum": _checksum(manifest)}, indent=1).encode()
            )
            if not files.entry(f"{stem}.claim"):
                files.delete(f"{stem}.json")
                raise self._lost()
        finally:
            with suppress(OSError):
                files.delete(f"{stem}.claim")
        # Another writer may be tidying too, and the next one will.
        with suppress(Exception):
            self.store.tidy()

    def _outlast_rivals(self, claim: str) -> None:
        deadline = time.monotonic() + CLAIM_SECONDS * random.uniform(1, 1.5)
        while True:
            # Claims first: a winner commits before it drops its claim, so one of the two is seen.
            claims = [found.path for found in self.store.commits("claim") if found.number == self.number]
            if claim not in claims or self.store.latest_number() >= self.number:
                raise self._lost()
            if claims == [claim]:
                return
            if time.monotonic() < deadline:
                time.sleep(0.1)
                continue
            for rival in set(claims) - {claim}:
                with suppress(OSError):
                    self.store.files.delete(rival)

    def _lost(self) -> FeatselError:
        return FeatselError(
            f"Another run changed {self.store.root} while this one was working, so this one stored nothing. "
            "Run it again."
        )
