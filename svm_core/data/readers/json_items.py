"""The items of a JSON list, or of JSON Lines, in batches. We find where each item ends, and orjson parses them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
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
_STRAY_VALUE = "a single value stands where a row should be"


class Batch(NamedTuple):
    items: list[Any]
    lines: np.ndarray
    # Whether the batch is one object, which is all that the file holds.
    is_document: bool


class _Run(NamedTuple):
    """The text of some whole items. The last run has none: it is what follows them all."""

    text: bytes
    first_line: int
    ends: list[int]
    lines: np.ndarray
    n_keys: int


def is_json(start: str) -> bool:
    return bool(_START.match(start))


def batches(source: Source) -> Iterator[Batch]:
    """Each holds about a chunk of the text, or one item that is longer."""
    pieces = _pieces(source)
    first = next(pieces, b"")
    found = _LIST.match(first) or (None if _ROW_PER_LINE.match(first) else _STRINGS.match(first))
    if (wrapped := _WRAPPED.match(first)) and _has_one_member(source, wrapped.end()):
        found = wrapped
    opening, stand_in = found[0] if found else b"", b""
    longest_first = limits.LONGEST_LINE if opening else limits.LONGEST_JSON_OBJECT
    runs = _runs(chain([first[len(opening) :]], pieces), 1 + opening.count(b"\n"), longest_first)
    run = next(runs)
    for number, following in enumerate(runs):
        # Each run is parsed as a list of its own. A stand-in for the items before it takes the comma that follows.
        texts = [stand_in + run.text] if opening else map(run.text.__getitem__, map(slice, [0, *run.ends], run.ends))
        items = _parse(b"[%b]" % b",".join(texts), run.first_line, run.n_keys)[len(stand_in) :]
        if len(items) != len(run.ends):
            _refuse(run.first_line, _STRAY_VALUE)
        is_alone = not (opening or number or following.text.strip()) and len(items) == 1
        yield Batch(items, run.lines, is_alone and isinstance(items[0], dict))
        run, stand_in = following, b"0" if opening else b""
    # Only the closing marks may be left. Anything else is a fault that the parser names, or a value.
    if not re.fullmatch(rb"\s*+" + rb"\]\s*+" * bool(opening) + rb"\}\s*+" * (b"{" in opening), run.text):
        _parse_exactly(b"".join(opening.split()) + stand_in + run.text, run.first_line)
        _refuse(run.first_line + run.text.rstrip(b"]} \t\n").count(b"\n"), _STRAY_VALUE)


def _pieces(source: Source) -> Iterator[bytes]:
    return map(str.encode, source.text(limits.CHUNK_CHARACTERS))


def _has_one_member(source: Source, inside: int) -> bool:
    """Whether nothing but closing marks follows the list that `{"data": [` opens."""
    pieces = _pieces(source)
    for piece, ends, *_ in _outlines(chain([next(pieces)[inside - 1 :]], pieces), 1):
        if len(ends):
            return not any(rest.strip(b"} \t\n") for rest in chain([piece[ends[0] :]], pieces))
    return True


def _outlines(pieces: Iterator[bytes], line: int) -> Iterator[tuple[bytes, np.ndarray, np.ndarray, int]]:
    """Each piece, the places in it where items end, the lines where they start, and the keys in all that have ended."""
    depth, was_in_string, is_closed, escape, n_keys = 0, False, False, b"", 0
    for piece in pieces:
        if b"\\" in (text := escape + piece):
            text = text.replace(b"\\\\", b"__").replace(b'\\"', b"__")
        text, escape = text[len(escape) :], b"\\" * text.endswith(b"\\")
        places = np.flatnonzero(np.frombuffer(text.translate(_IS_MARK), bool))
        marks = np.frombuffer(text, np.uint8)[places]
        is_quote = marks == ord('"')
        in_string = np.logical_xor.accumulate(is_quote) ^ was_in_string
        steps = _STEP[marks] * ~in_string
        depths = np.cumsum(steps, dtype=np.int32) + depth
        lines = np.cumsum(marks == ord("\n"), dtype=np.int32)
        if (too_deep := depths > limits.DEEPEST_JSON).any():
            fault = f"the item there is nested more than {limits.DEEPEST_JSON} deep, which is the limit"
            _refuse(line + int(lines[too_deep.argmax()]), fault)
        # Once the list around the items has closed, nothing is an item.
        closed = np.logical_or.accumulate(depths < 0) | is_closed
        between = (depths == 0) & ~closed
        starts = ((steps > 0) & (depths == 1)) | (between & is_quote & in_string)
        ends = np.flatnonzero(between & ((steps < 0) | (is_quote & ~in_string)))
        colons = (marks == ord(":")) & ~in_string
        n_ended = n_keys + int(np.count_nonzero(colons[: ends.max(initial=0)]))
        yield piece, places[ends] + 1, line + lines[starts].astype(np.int64), n_ended
        n_keys += int(np.count_nonzero(colons))
        if len(marks):
            depth, was_in_string, is_closed, line = depths[-1], in_string[-1], closed[-1], line + int(lines[-1])


def _runs(pieces: Iterator[bytes], line: int, longest: int) -> Iterator[_Run]:
    """`longest` is the limit for the first item alone."""
    waiting, starts, earlier_keys = bytearray(), np.empty(0, np.int64), 0
    for piece, ends, lines, n_keys in _outlines(pieces, line):
        ends, starts = len(waiting) + ends, np.append(starts, lines)
        waiting += piece
        if len(ends):
            text, waiting = bytes(memoryview(waiting)[: ends[-1]]), waiting[ends[-1] :]
            yield _Run(text, line, ends.tolist(), starts[: len(ends)], n_keys - earlier_keys)
            line, starts = line + text.count(b"\n"), starts[len(ends) :]
            earlier_keys, longest = n_keys, limits.LONGEST_LINE
        if len(waiting) > longest:
            _refuse(starts[0] if len(starts) else line, f"the item there does not end within {longest:,} bytes")
    yield _Run(bytes(waiting), line, [], starts, 0)


def _parse(text: bytes, line: int, n_keys: int) -> Any:
    """A list. The standard parser takes over wherever orjson would refuse it, or silently lose something."""
    if _LONG_INTEGER not in text.translate(_DIGITS_AND_GAPS):
        with suppress(orjson.JSONDecodeError):
            if _has_keys(items := orjson.loads(text), n_keys):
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
            _refuse_repeated_key(text, line)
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


def _refuse_repeated_key(text: bytes, line: int) -> None:
    """The parser does not say where it is, so look for it."""
    open_objects: list[set[str]] = []
    for token in re.finditer(rb'[{}]|("(?:[^"\\]|\\.)*+")(\s*+:)?', text):
        if token[0] == b"{":
            open_objects.append(set())
        elif token[0] == b"}":
            open_objects.pop()
        elif token[2]:
            if (key := json.loads(token[1].decode())) in open_objects[-1]:
                _refuse(line + text.count(b"\n", 0, token.start()), f"the key {key!r:.60} is repeated")
            open_objects[-1].add(key)


def _refuse(line: int, fault: str) -> NoReturn:
    raise InvalidData(
        f"The JSON cannot be read at line {line}: {fault}. Send a list of records, such as "
        '[{"age": 31, "job": "cook"}], or one record a line.'
    ) from None
