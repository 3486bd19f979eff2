"""The items of a JSON list, or of JSON Lines, parsed one by one as they are read."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from service.readers import limits
from service.readers.source import Source
from svm_core.errors import InvalidData

_SPACE = re.compile(r"\s*")
_START = re.compile(r'\s*+(\{\s*+["}\']|\[\s*+([\[\]{"]|[-\d][-+.\deE]*+\s*+[,\]]|null|true|false|NaN))')
# What comes before the items: `[`, or `{"data": [`. One row of JSON Lines also starts with a bracket.
_LIST = re.compile(r'\s*+(\{\s*+"[^"]*+"\s*+:\s*+)?\[(?=\s*+[\[{])|\s*+\[(?=\s*+\])')
_STRINGS = re.compile(r'\s*+\[(?=\s*+")')
_ROW_PER_LINE = re.compile(r"\s*+\[.*\][ \t]*+\n\s*+\[")


def is_json(start: str) -> bool:
    return bool(_START.match(start))


class Items:
    """The items of a JSON text with their lines, holding only a window of it."""

    def __init__(self, source: Source) -> None:
        self._pieces = source.text(limits.CHUNK_CHARACTERS)
        self._decode = json.JSONDecoder(object_pairs_hook=self._record).raw_decode
        self._text, self._at, self._line = "", 0, 1
        self.characters = 0

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        self._extend()
        opening = _LIST.match(self._text)
        if not opening and not _ROW_PER_LINE.match(self._text):
            opening = _STRINGS.match(self._text)
        if not opening:
            while self._peek():
                yield self._line, self._item()
            return
        self._advance(opening.end())
        while self._peek() != "]":
            yield self._line, self._item()
            if self._peek() != "]":
                self._expect(",")
        self._expect("]")
        if "{" in opening[0]:
            self._expect("}")
        self._expect("")

    def _extend(self) -> bool:
        piece = next(self._pieces, "")
        self._text, self._at = self._text[self._at :] + piece, 0
        return bool(piece)

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self.characters += to - self._at
        self._at = to

    def _peek(self) -> str:
        while space := _SPACE.match(self._text, self._at):
            self._advance(space.end())
            if self._at < len(self._text) or not self._extend():
                break
        return self._text[self._at : self._at + 1]

    def _expect(self, mark: str) -> None:
        if (found := self._peek()) != mark:
            self._refuse(f"expected {mark or 'the end'!r} but found {found or 'the end'!r}")
        self._at += 1

    def _item(self) -> Any:
        while True:
            try:
                item, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # The window may end inside the item.
                line = self._line + self._text.count("\n", self._at, error.pos)
                if len(self._text) - self._at > limits.LONGEST_LINE or not self._extend():
                    self._line = line
                    self._refuse(error.msg.lower().removesuffix(" at").removesuffix(" starting"))
            except RecursionError:
                refuse_depth(self._line)
            except InvalidData:
                raise
            except ValueError:
                self._refuse("a number has thousands of digits")
            else:
                self._advance(end)
                return item

    def _record(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = dict(pairs)
        if len(record) < len(pairs):
            keys = iter(record)
            self._refuse(f"the key {next(key for key, _ in pairs if key != next(keys, None))!r:.60} is repeated")
        return record

    def _refuse(self, fault: str) -> NoReturn:
        raise InvalidData(
            f"The JSON cannot be read at line {self._line}: {fault}. Send a list of records, such as "
            f'[{{"age": 31, "job": "cook"}}], or one record a line, '
            f"each within {limits.LONGEST_LINE:,} characters."
        ) from None


def refuse_depth(line: int) -> NoReturn:
    raise InvalidData(
        f"The item on line {line} is nested more than {limits.DEEPEST_JSON} deep, which is the limit. "
        "Send flat records."
    ) from None
