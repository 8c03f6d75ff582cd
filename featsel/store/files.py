"""One small interface to the file systems that Spark can open."""

import os
import posixpath
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs
from pyspark.sql import SparkSession

from featsel.errors import FeatselError
from featsel.streams import joined

_SCHEME = re.compile(r"^([A-Za-z][A-Za-z0-9+.-]+):/")
_PIECE = 2**20


@dataclass(frozen=True)
class Entry:
    path: str
    size: int
    is_folder: bool

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)


class Files(ABC):
    """Paths are absolute, as `locate` returns them, and never patterns."""

    is_local = False

    @abstractmethod
    def entry(self, path: str) -> Entry | None: ...

    @abstractmethod
    def children(self, folder: str) -> list[Entry]:
        """Nothing for a folder that does not exist."""

    @abstractmethod
    def pieces(self, path: str) -> Generator[bytes, None, None]:
        """A file's bytes, fetched as they are asked for."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """A file or a whole folder, if it exists."""

    @abstractmethod
    def move(self, source: str, target: str) -> None:
        """Put one file in the place of another. Unlike a folder's, this is atomic on object stores."""

    @abstractmethod
    def create(self, path: str, data: bytes) -> None:
        """Write a file that no reader looks at yet."""

    def stream(self, path: str) -> BinaryIO:
        return joined(self.pieces(path))

    def read(self, path: str, limit: int = -1) -> bytes:
        with closing(self.pieces(path)) as pieces:
            return joined(pieces).read(limit)

    def write(self, path: str, data: bytes) -> None:
        """Readers see the old file or the new one, never a part."""
        partial = f"{posixpath.dirname(path)}/.partial-{uuid.uuid4().hex}"
        self.create(partial, data)
        self.move(partial, path)

    def walk(self, folder: str) -> Iterator[Entry]:
        for child in self.children(folder):
            if child.is_folder:
                yield from self.walk(child.path)
            else:
                yield child

    def for_spark(self, path: str) -> str:
        return f"file:{path}" if self.is_local else path

    def for_spark_reader(self, path: str) -> str:
        """Spark's readers take every path as a pattern."""
        return re.sub(r"([\\*?\[\]{}])", r"\\\1", self.for_spark(path))


class ArrowFiles(Files):
    """The local disk, and under Spark Connect whatever pyarrow can reach from the client."""

    def __init__(self, system: fs.FileSystem, prefix: str = "") -> None:
        self._system, self._prefix = system, prefix
        self.is_local = not prefix

    def _inner(self, path: str) -> str:
        return path.removeprefix(self._prefix)

    def _entry(self, info: fs.FileInfo) -> Entry:
        return Entry(self._prefix + info.path, info.size or 0, info.type == fs.FileType.Directory)

    def entry(self, path: str) -> Entry | None:
        info = self._system.get_file_info(self._inner(path))
        return None if info.type == fs.FileType.NotFound else self._entry(info)

    def children(self, folder: str) -> list[Entry]:
        found = self._system.get_file_info(fs.FileSelector(self._inner(folder), allow_not_found=True))
        return sorted(map(self._entry, found), key=lambda entry: entry.path)

    def pieces(self, path: str) -> Generator[bytes, None, None]:
        with self._system.open_input_stream(self._inner(path), compression=None) as stream:
            yield from iter(lambda: stream.read(_PIECE), b"")

    def delete(self, path: str) -> None:
        if entry := self.entry(path):
            (self._system.delete_dir if entry.is_folder else self._system.delete_file)(self._inner(path))

    def move(self, source: str, target: str) -> None:
        self._system.create_dir(posixpath.dirname(self._inner(target)))
        self._system.move(self._inner(source), self._inner(target))

    def create(self, path: str, data: bytes) -> None:
        self._system.create_dir(posixpath.dirname(self._inner(path)))
        with self._system.open_output_stream(self._inner(path), compression=None) as stream:
            stream.write(data)


class LocalFiles(ArrowFiles):
    def __init__(self) -> None:
        super().__init__(fs.LocalFileSystem())

    def children(self, folder: str) -> list[Entry]:
        # Unlike pyarrow, Python lists names that are not valid UTF-8.
        if not os.path.isdir(folder):
            return []
        entries = (self.entry(f"{folder.rstrip('/')}/{name}") for name in sorted(os.listdir(folder)))
        return [entry for entry in entries if entry]

    def entry(self, path: str) -> Entry | None:
        try:
            return Entry(path, os.stat(path).st_size, os.path.isdir(path))
        except (FileNotFoundError, NotADirectoryError):
            return Entry(path, 0, False) if os.path.islink(path) else None

    def pieces(self, path: str) -> Generator[bytes, None, None]:
        with open(path, "rb") as stream:
            yield from iter(lambda: stream.read(_PIECE), b"")


class HadoopFiles(Files):
    """Any scheme, with the credentials and mounts of the Spark session."""

    def __init__(self, spark: SparkSession, path: str) -> None:
        jvm: Any = spark._jvm
        self._hadoop = jvm.org.apache.hadoop.fs
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()
        self._system = self._hadoop.Path(path).getFileSystem(self._conf)

    def qualified(self, path: str) -> str:
        return self._system.makeQualified(self._hadoop.Path(path)).toString()

    def entry(self, path: str) -> Entry | None:
        if not self._system.exists(self._hadoop.Path(path)):
            return None
        status = self._system.getFileStatus(self._hadoop.Path(path))
        return Entry(path, status.getLen(), status.isDirectory())

    def children(self, folder: str) -> list[Entry]:
        if not self._system.isDirectory(self._hadoop.Path(folder)):
            return []
        entries = [
            Entry(status.getPath().toString(), status.getLen(), status.isDirectory())
            for status in self._system.listStatus(self._hadoop.Path(folder))
        ]
        return sorted(entries, key=lambda entry: entry.path)

    def pieces(self, path: str) -> Generator[bytes, None, None]:
        stream = self._system.open(self._hadoop.Path(path))
        try:
            while piece := stream.readNBytes(_PIECE):
                yield bytes(piece)
        finally:
            stream.close()

    def delete(self, path: str) -> None:
        self._system.delete(self._hadoop.Path(path), True)

    def move(self, source: str, target: str) -> None:
        old, new = self._hadoop.Path(source), self._hadoop.Path(target)
        self._system.mkdirs(new.getParent())
        if not self._system.exists(new) and self._system.rename(old, new):
            return
        # Only FileContext renames over an existing file.
        options = SparkSession.active().sparkContext._gateway.new_array(  # type: ignore[union-attr]
            self._hadoop.Options.Rename, 1
        )
        options[0] = self._hadoop.Options.Rename.OVERWRITE
        self._hadoop.FileContext.getFileContext(new.toUri(), self._conf).rename(old, new, options)

    def create(self, path: str, data: bytes) -> None:
        stream = self._system.create(self._hadoop.Path(path), True)
        try:
            for start in range(0, len(data), _PIECE):
                stream.write(data[start : start + _PIECE])
        finally:
            stream.close()


def is_connect(spark: SparkSession) -> bool:
    return ".connect." in type(spark).__module__


def scheme_of(path: str) -> str:
    return found[1].lower() if (found := _SCHEME.match(path)) else ""


def locate(spark: SparkSession | None, path: str | os.PathLike[str]) -> tuple[Files, str]:
    """The file system of a path, and its absolute form. As in Spark, no scheme means fs.defaultFS."""
    path = os.fspath(path)
    if not path:
        raise FeatselError("A path is empty. Give the name of a file or folder.")
    scheme = scheme_of(path)
    classic = spark is not None and not is_connect(spark)
    if classic and not scheme:
        conf = spark.sparkContext._jsc.hadoopConfiguration()  # type: ignore[union-attr]
        scheme = scheme_of(conf.get("fs.defaultFS", "file:/"))
    if scheme in ("", "file"):
        return LocalFiles(), os.path.abspath(os.path.expanduser(re.sub(r"^file:(//)?", "", path)))
    try:
        if spark is not None and classic:
            files = HadoopFiles(spark, path)
            return files, files.qualified(path)
        path = path.rstrip("/")
        system, inner = fs.FileSystem.from_uri(
            re.sub(r"^s3[an]:", "s3:", f"{scheme}://{urlsplit(path).netloc}/")
        )
        prefix = f"{scheme}://" if inner.strip("/") else f"{scheme}://{urlsplit(path).netloc}"
        return ArrowFiles(system, prefix), path
    except (pa.ArrowException, OSError) as error:
        cause, remedy = str(error), "Under Spark Connect the client must reach it too, through pyarrow"
    except Exception as error:
        cause = str(getattr(error, "java_exception", error))
        remedy = f"Give Spark the Hadoop connector and settings for {scheme}://"
    raise FeatselError(f"Cannot open {path}: {cause.splitlines()[0]}. {remedy}.")


def is_within(path: str, folder: str) -> bool:
    """Whether a located path is the other one or lies inside it."""
    if not scheme_of(path) and not scheme_of(folder):
        path, folder = os.path.realpath(path), os.path.realpath(folder)
    return f"{path}/".startswith(folder.rstrip("/") + "/")
