"""A file's bytes and lines, decompressed and decoded as they are read."""

import bz2
import codecs
import gzip
import io
import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any

from svm_core.data.readers import limits
from svm_core.data.readers.contents import Hints
from svm_core.errors import InvalidData, InvalidSetting, StorageFailed, SvmError
from svm_core.params import FileOptions

# The codecs that read a byte-order mark.
MARKED = {"utf-8-sig", "utf-16", "utf-32"}
# Python lists these as text encodings, but no file is saved in them, and some take quadratic time.
NOT_FOR_FILES = {"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape", "utf-7"}
# Control characters, but for the white space, the terminal's escape and the separators that text can hold.
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_COMPRESSED = re.compile(rb"(?P<gzip>\x1f\x8b)|BZh\d(1AY&SY|\x17rE8P)")
_SAMPLE_BYTES = 4096


@dataclass(frozen=True)
class Source:
    """A file, with what its owner and the caller say about it."""

    path: Path
    options: FileOptions = field(default_factory=FileOptions.model_construct)
    hints: Hints = field(default_factory=Hints)
    # Whether the rows are passed on and not kept, so that their number is no concern.
    streamed: bool = False
    # The file to read, if `path` is a zip archive.
    member: str | None = None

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
            for piece in self._decoded(size, "strict"):
                if "\0" in piece:
                    raise self._not_text()
                yield piece
        except UnicodeError:
            raise self._not_text() from None

    def blocks(self, size: int) -> Iterator[str]:
        """Whole lines, each with its end, about that many characters at a time."""
        unfinished, done = "", 0
        for piece in self.text(size):
            if len(unfinished) + (piece.find("\n") if "\n" in piece else len(piece)) > limits.LONGEST_LINE:
                line = 1 + sum(earlier.count("\n") for earlier in islice(self.text(size), done))
                raise InvalidData(
                    f"Line {line} is longer than {limits.LONGEST_LINE:,} characters, the limit. "
                    "Put each row on a line of its own."
                )
            end, done = piece.rfind("\n") + 1, done + 1
            if end:
                yield unfinished + piece[:end]
            unfinished = piece[end:] if end else unfinished + piece
        if unfinished := unfinished.rstrip("\x1a"):  # DOS ends a file with Ctrl-Z.
            yield unfinished + "\n"

    def lines(self, size: int) -> Iterator[list[str]]:
        """The lines without their ends, in batches of about that many characters."""
        return (block.split("\n")[:-1] for block in self.blocks(size))

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as file:
            packed: Any = None
            if self.member is not None:
                with refusing_damage("zip archive"):
                    packed = open_zip(file, streamed=self.streamed).open(self.member)
            elif magic := _COMPRESSED.match(file.peek(10)):
                packed = gzip.GzipFile(fileobj=file) if magic["gzip"] else bz2.BZ2File(file)
            yield file if packed is None else io.BufferedReader(_Unpacking(packed, file, self.streamed))

    def _decoded(self, size: int, errors: str) -> Iterator[str]:
        with self._bytes() as stream, io.TextIOWrapper(stream, self._codec, errors) as text:
            while piece := text.read(size):
                yield piece

    @cached_property
    def _codec(self) -> str:
        if (marked := json.detect_encoding(self.start(4))) in MARKED:  # Reads a byte-order mark, whatever follows it.
            return marked
        given = self.options.encoding or "utf-8"
        with suppress(LookupError, ValueError):
            if (codec := codecs.lookup(given).name) not in NOT_FOR_FILES and "a".encode(codec):
                return codec
        raise InvalidSetting(f"`encoding` {given!r} is unknown. Give one such as utf-8, cp1252 or gb18030.")

    def _not_text(self) -> InvalidData:
        """Only a file that an encoding could mend is told to set one."""
        start, codec = self.start(_SAMPLE_BYTES), self._codec
        wide = json.detect_encoding(start)
        if wide not in (codec, "utf-8") and _is_text(start.decode(wide, "replace").replace("\ufffd", "\0")):
            return InvalidData(
                f"The file has NUL bytes, as {wide[:6].upper()} without a byte-order mark does. "
                f"Save it as UTF-8, or set `encoding` to {wide}."
            )
        if not _is_text(start.decode(codec if codec in MARKED else "latin-1", "replace")):
            return InvalidData(
                "The file is binary, and in none of the formats that hold a table. "
                "Send the data as CSV, xlsx, Parquet or JSON."
            )
        line, character = self._first_fault()
        if character == "\0":
            return InvalidData(f"Line {line} has a NUL character, which is not text. Remove it.")
        return InvalidData(
            f"Line {line} is not valid {codec.removesuffix('-sig').upper()}. "
            "Save the file as UTF-8, or set `encoding`, such as cp1252 or gb18030."
        )

    def _first_fault(self) -> tuple[int, str]:
        line = 1
        # UTF-16 without the mark that gives its byte order cannot be decoded at all.
        with suppress(UnicodeError):
            for piece in self._decoded(limits.CHUNK_CHARACTERS, "replace"):
                if fault := re.search("[\0\ufffd]", piece):
                    return line + piece.count("\n", 0, fault.start()), fault[0]
                line += piece.count("\n")
        return line, ""


def _is_text(sample: str) -> bool:
    """A stray control character does not make a file binary; random bytes have one in thirteen."""
    return len(_CONTROL.findall(sample)) <= 1 + len(sample) // 50


class _Unpacking(io.RawIOBase):
    """Decompressed bytes, counted against the limit as they come."""

    def __init__(self, stream: io.BufferedIOBase, packed: IO[bytes], streamed: bool) -> None:
        self._stream, self._packed, self._streamed = stream, packed, streamed

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with refusing_damage("compressed file", "Compress it again, or send it uncompressed"):
            count = self._stream.readinto(buffer)
        limits.check_unpacked(self._stream.tell(), self._packed.tell(), streamed=self._streamed)
        return count


@contextmanager
def refusing_damage(kind: str, remedy: str = "Save it again, or as CSV") -> Iterator[None]:
    """Libraries fail on a damaged file in any number of ways, with words that would not help its owner."""
    try:
        yield
    except (SvmError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        raise InvalidData(f"The file is damaged, cut short, or not a {kind} that can be read. {remedy}.") from error


def open_zip(file: IO[bytes], *, streamed: bool = False) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(file)
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.check_unpacked(unpacked, file.seek(0, io.SEEK_END), streamed=streamed)
    return archive
