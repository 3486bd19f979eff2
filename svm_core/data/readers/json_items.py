"""The items of a JSON list, or of JSON Lines, in batches. We find where each item ends, and orjson parses them."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple, NoReturn

import numpy as np
import orjson

from svm_core.data.readers import limits
from svm_core.data.readers.source import Source
from svm_core.errors import InvalidData

# Python writes these, though JSON has none of them. Infinity becomes the mark that it is in CSV.
_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}

_START = re.compile(
    r'\s*+(\{\s*+["}\']|\[\s*+([\[\]{"]|[-\d][-+.\deE]*+\s*+[,\]]|null|true|false|NaN|-?Infinity\s*+[,\]]))'
)
# What comes before the items: `[`, or `{"data": [`. One row of JSON Lines also starts with a bracket.
_LIST = re.compile(rb"\s*+\[(?=\s*+[\[\]{])")
_WRAPPED = re.compile(rb'\s*+\{\s*+"[^"]*+"\s*+:\s*+\[(?=\s*+[\[{])')
_STRINGS = re.compile(rb'\s*+\[(?=\s*+")')
_ROW_PER_LINE = re.compile(rb"\s*+\[.*\][ \t]*+\n\s*+\[")
_IS_MARK = bytes(byte in b'"[]{}:\n' for byte in range(256))
_STEP = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_DIGITS_AND_GAPS = bytes.maketrans(b"123456789:,[-\n\t", b"000000000      ")
# orjson would round an integer past 64 bits.
_LONG_INTEGER = b" " + b"0" * 19


class Batch(NamedTuple):
    items: list[Any]
    lines: np.ndarray
    # Whether the batch is one object, which is all that the file holds.
    is_document: bool = False


class _Outline:
    """Where items start and end, in a text that comes in pieces. Places count from the text's start."""

    def __init__(self) -> None:
        self._size, self._depth, self._in_string, self._escape = 0, 0, False, b""
        self._closed = False

    def scan(self, piece: bytes, line: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ends of items; the lines that items start on; and the places of keys' colons."""
        start, self._size = self._size - len(self._escape), self._size + len(piece)
        if b"\\" in (text := self._escape + piece):
            text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        self._escape = b"\\" * text.endswith(b"\\")
        places = np.flatnonzero(np.frombuffer(text.translate(_IS_MARK), bool))
        marks = np.frombuffer(text, np.uint8)[places]
        is_quote = marks == ord('"')
        in_string = np.logical_xor.accumulate(is_quote) ^ self._in_string
        steps = _STEP[marks] * ~in_string
        depths = np.cumsum(steps, dtype=np.int32) + self._depth
        lines = np.cumsum(marks == ord("\n"), dtype=np.int32)
        if len(marks):
            self._depth, self._in_string = int(depths[-1]), bool(in_string[-1])
        if (too_deep := depths > limits.DEEPEST_JSON).any():
            _refuse_depth(line + int(lines[too_deep.argmax()]))
        # Once the list around the items has closed, nothing is an item.
        closed = np.logical_or.accumulate(depths < 0) | self._closed
        self._closed = self._closed or bool(closed.any())
        between = (depths == 0) & ~closed
        starts = ((steps > 0) & (depths == 1)) | (between & is_quote & in_string)
        ends = between & ((steps < 0) | (is_quote & ~in_string))
        colons = (marks == ord(":")) & ~in_string
        return start + places[ends] + 1, line + lines[starts].astype(np.int64), start + places[colons]


def is_json(start: str) -> bool:
    return bool(_START.match(start))


def batches(source: Source) -> Iterator[Batch]:
    """Each holds about a chunk of the text, or one item that is longer."""
    pieces = _pieces(source)
    first = next(pieces, b"")
    opening = _LIST.match(first) or (None if _ROW_PER_LINE.match(first) else _STRINGS.match(first))
    if (wrapped := _WRAPPED.match(first)) and _has_one_member(source, wrapped.end()):
        opening = wrapped
    if opening:
        return _in_list(opening[0], chain([first[opening.end() :]], pieces))
    return _in_sequence(chain([first], pieces))


def _pieces(source: Source) -> Iterator[bytes]:
    return map(str.encode, source.text(limits.CHUNK_CHARACTERS))


def _has_one_member(source: Source, inside: int) -> bool:
    """Whether nothing but closing marks follows the list that `{"data": [` opens."""
    outline, line, size = _Outline(), 1, 0
    pieces = _pieces(source)
    for piece in chain([next(pieces)[inside - 1 :]], pieces):
        ends = outline.scan(piece, line)[0]
        if len(ends):
            return not any(rest.strip(b"} \t\n") for rest in chain([piece[ends[0] - size :]], pieces))
        line, size = line + piece.count(b"\n"), size + len(piece)
    return True


class _Run(NamedTuple):
    """The text of some whole items. The last run has none: it is what follows them all."""

    text: bytes
    first_line: int
    ends: list[int]
    lines: np.ndarray
    n_keys: int


def _runs(pieces: Iterator[bytes], line: int, longest_first: int) -> Iterator[_Run]:
    outline, waiting, starts = _Outline(), list[bytes](), np.empty(0, np.int64)
    first_line, done, size, n_keys = line, 0, 0, 0
    for piece in pieces:
        ends, lines, colons = outline.scan(piece, line)
        starts, line = np.append(starts, lines), line + piece.count(b"\n")
        if len(ends):
            cut, within = ends[-1] - size, int(np.searchsorted(colons, ends[-1]))
            text, waiting = b"".join([*waiting, piece[:cut]]), [piece[cut:]]
            yield _Run(text, first_line, (ends - done).tolist(), starts[: len(ends)], n_keys + within)
            first_line = line - waiting[0].count(b"\n")
            starts, done, n_keys = starts[len(ends) :], int(ends[-1]), len(colons) - within
        else:
            waiting.append(piece)
            n_keys += len(colons)
        size += len(piece)
        if size - done > (longest := limits.LONGEST_LINE if done else longest_first):
            _refuse(starts[0] if len(starts) else line, f"the item there does not end within {longest:,} bytes")
    yield _Run(b"".join(waiting), first_line, [], starts, n_keys)


def _in_list(opening: bytes, pieces: Iterator[bytes]) -> Iterator[Batch]:
    """Each run is parsed as a list of its own. A stand-in for the items before it takes the comma that follows."""
    before = b""
    for run in _runs(pieces, 1 + opening.count(b"\n"), limits.LONGEST_LINE):
        if run.ends:
            items = _parse(b"[" + before + run.text + b"]", run.first_line, run.n_keys)[len(before) :]
        else:
            start = b'{"":[' if b"{" in opening else b"["
            items = _parse_exactly(start + before + run.text, run.first_line)
            items = (items[""] if isinstance(items, dict) else items)[len(before) :]
        if len(items) != len(run.ends):
            raise InvalidData(
                f"The list holds a single value near line {run.first_line}, where a row should be. "
                "Send only records, only lists of cells, or only strings."
            )
        if items:
            yield Batch(items, run.lines)
        before = b"0"


def _in_sequence(pieces: Iterator[bytes]) -> Iterator[Batch]:
    runs = _runs(pieces, 1, limits.LONGEST_JSON_OBJECT)
    run, is_first = next(runs), True
    for following in runs:
        texts = map(run.text.__getitem__, map(slice, [0, *run.ends], run.ends))
        items = _parse(b"[" + b",".join(texts) + b"]", run.first_line, run.n_keys)
        if len(items) != len(run.ends):
            _refuse(run.first_line, "a single value stands where a row should be")
        alone = is_first and len(items) == 1 and not following.ends and not following.text.strip()
        yield Batch(items, run.lines, alone and isinstance(items[0], dict))
        run, is_first = following, False
    if run.text.strip():
        _parse_exactly(run.text, run.first_line)
        _refuse(run.first_line + run.text.rstrip().count(b"\n"), "a single value stands where a row should be")


def _parse(text: bytes, line: int, n_keys: int) -> Any:
    """A list. The standard parser takes over wherever orjson would refuse it, or silently lose something."""
    if _LONG_INTEGER not in text.translate(_DIGITS_AND_GAPS):
        try:
            items = orjson.loads(text)
        except orjson.JSONDecodeError:
            return _parse_exactly(text, line)
        if _has_keys(items, n_keys):
            return items
    return _parse_exactly(text, line)


def _has_keys(values: list[Any], count: int) -> bool:
    """Whether so many keys are found, at any depth. A key that is repeated has left one too few."""
    while count and values:
        records = [value for value in values if type(value) is dict]
        if count := count - sum(map(len, records)):
            lists = (value for value in values if type(value) is list)
            values = list(chain.from_iterable(chain(map(dict.values, records), lists)))
    return not count


def _parse_exactly(text: bytes, line: int) -> Any:
    def record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(result := dict(pairs)) < len(pairs):
            keys = iter(result)
            key = next(key for key, _ in pairs if key != next(keys, None))
            _refuse(line + _lines_before_repeat(text, key), f"the key {key!r:.60} is repeated")
        return result

    try:
        return json.loads(text.decode(), object_pairs_hook=record, parse_constant=_CONSTANTS.get)
    except json.JSONDecodeError as error:
        _refuse(line + error.lineno - 1, error.msg.lower().removesuffix(" at").removesuffix(" starting"))
    except InvalidData:
        raise
    except ValueError:
        digits = text.translate(_DIGITS_AND_GAPS).find(b"0" * 640)  # The least that Python may set as its limit.
        _refuse(line + text.count(b"\n", 0, digits), "a number has thousands of digits")


def _lines_before_repeat(text: bytes, key: str) -> int:
    """The parser does not say where it is, so look for an object that has this key twice."""
    wanted = key.encode(errors="replace")
    seen = [False]
    for token in re.finditer(rb'[{}]|"((?:[^"\\]|\\.)*+)"(\s*+:)?', text):
        if token[0] == b"{":
            seen.append(False)
        elif token[0] == b"}":
            seen.pop()
        elif token[2] and (token[1] == wanted or (b"\\" in token[1] and json.loads(b'"%b"' % token[1]) == key)):
            if seen[-1]:
                return text.count(b"\n", 0, token.start())
            seen[-1] = True
    return 0


def _refuse(line: int, fault: str) -> NoReturn:
    raise InvalidData(
        f"The JSON cannot be read at line {line}: {fault}. Send a list of records, such as "
        '[{"age": 31, "job": "cook"}], or one record a line.'
    ) from None


def _refuse_depth(line: int) -> NoReturn:
    raise InvalidData(
        f"The item on line {line} is nested more than {limits.DEEPEST_JSON} deep, which is the limit. "
        "Send flat records."
    )
