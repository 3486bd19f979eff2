"""A file's bytes and lines, decompressed and decoded as they are read."""

import bz2
import codecs
import gzip
import io
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from service.errors import StorageFailed
from service.readers import limits
from svm_core.errors import InvalidData, InvalidSetting, SvmError

# UTF-32's mark begins with UTF-16's, so it comes first.
BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
# Python lists these as text encodings, but no file is saved in them, and some take quadratic time.
NOT_FOR_FILES = {"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape", "utf-7"}


@dataclass(frozen=True)
class Source:
    path: Path
    encoding: str | None = None
    # Whether the rows are passed on and not kept, so that their number is no concern.
    streamed: bool = False

    def start(self, size: int) -> bytes:
        with self._bytes() as stream:
            return stream.read(size)

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """A real file with the plain bytes, for formats that are not read from front to back."""
        with self._bytes() as stream, ExitStack() as copies:
            if stream.seekable():
                yield stream
                return
            try:
                copy = copies.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
            except OSError as error:
                raise StorageFailed(
                    f"Unpacking this file needs room in a temporary folder: {error.strerror}. "
                    "Send it unpacked, or make room in /tmp or TMPDIR."
                ) from None
            yield copy

    def text(self, size: int) -> Iterator[str]:
        """The text, in pieces of that many characters, with every kind of line ending as `\\n`."""
        try:
            with self._decoded("strict") as stream:
                while piece := stream.read(size):
                    if "\0" in piece:
                        raise InvalidData(
                            "The file is neither text nor xlsx, Parquet, npy, npz or mat: it has NUL bytes. "
                            "Save it as CSV or, if it is UTF-16 without a BOM, set `encoding` to utf-16-le."
                        )
                    yield piece
        except UnicodeError:
            raise InvalidData(
                f"Line {self._undecodable_line()} is not valid {self._codec().removesuffix('-sig').upper()}. "
                "Save the file as UTF-8, or set `encoding`, such as cp1252 or gb18030."
            ) from None

    def lines(self, size: int) -> Iterator[list[str]]:
        """The lines without their ends, in batches of about that many characters."""
        unfinished, count = "", 0
        for piece in self.text(size):
            batch = piece.split("\n")
            batch[0] = unfinished + batch[0]
            if len(batch[0]) > limits.LONGEST_LINE:
                raise InvalidData(
                    f"Line {count + 1} is longer than {limits.LONGEST_LINE:,} characters, the limit. "
                    "Put each row on a line of its own."
                )
            unfinished = batch.pop()
            count += len(batch)
            if batch:
                yield batch
        if unfinished:
            yield [unfinished]

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as file:
            magic = file.peek(10)
            if magic.startswith(b"\x1f\x8b"):
                yield io.BufferedReader(_Unpacking(gzip.GzipFile(fileobj=file), file, self.streamed))
            elif re.match(rb"BZh\d(1AY&SY|\x17rE8P)", magic):
                yield io.BufferedReader(_Unpacking(bz2.BZ2File(file), file, self.streamed))
            else:
                yield file

    @contextmanager
    def _decoded(self, errors: str) -> Iterator[IO[str]]:
        with self._bytes() as stream, io.TextIOWrapper(stream, self._codec(), errors) as text:
            yield text

    def _codec(self) -> str:
        start = self.start(4)
        marked = next((codec for bom, codec in BOMS.items() if start.startswith(bom)), None)
        return marked or _known_codec(self.encoding or "utf-8")

    def _undecodable_line(self) -> int:
        line = 1
        try:
            with self._decoded("replace") as stream:
                while piece := stream.read(limits.CHUNK_CHARACTERS):
                    good, bad, _ = piece.partition("\ufffd")
                    line += good.count("\n")
                    if bad:
                        break
        except UnicodeError:  # UTF-16 without the mark that gives its byte order.
            pass
        return line


class _Unpacking(io.RawIOBase):
    """Decompressed bytes, counted against the limit as they come."""

    def __init__(self, stream: io.BufferedIOBase, packed: IO[bytes], streamed: bool) -> None:
        self._stream, self._packed, self._streamed = stream, packed, streamed

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._stream.readinto(buffer)
        except (OSError, EOFError, zlib.error):
            raise InvalidData(
                "The compressed file is damaged or cut short. Compress it again, or send it uncompressed."
            ) from None
        limits.check_unpacked(self._stream.tell(), self._packed.tell(), streamed=self._streamed)
        return count


@contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    """Libraries fail on a damaged file in any number of ways, with words that would not help its owner."""
    try:
        yield
    except (SvmError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        raise InvalidData(
            f"The file is damaged, cut short, or not a {kind} that can be read. Save it again, or as CSV."
        ) from error


def open_zip(file: IO[bytes], *, streamed: bool = False) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(file)
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.check_unpacked(unpacked, file.seek(0, io.SEEK_END), streamed=streamed)
    return archive


def _known_codec(encoding: str) -> str:
    try:
        name = codecs.lookup(encoding).name
        if name not in NOT_FOR_FILES and "a".encode(name):
            return name
    except (LookupError, ValueError):
        pass
    raise InvalidSetting(f"`encoding` {encoding!r} is unknown. Give one such as utf-8, cp1252 or gb18030.")
