"""A multipart form, written to a folder as it arrives.

Starlette's reader takes two to four times as long, since it spools a file elsewhere first, through a thread.
"""

from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from service.errors import BodyTooLarge, InvalidForm
from service.forms import DataFile, Form

MOST_FIELDS = 1000
MOST_FIELD_BYTES = 16 * 2**20


class MultipartReader:
    def __init__(self, content_type: str, folder: Path) -> None:
        self._folder = folder
        self._fields: list[tuple[str, str]] = []
        self._files: dict[str, DataFile] = {}
        self._field_bytes = 0
        self._complete = False
        self._headers = [b""]  # Of the part that is beginning.
        self._name = ""
        self._is_file = False
        self._content: BinaryIO = BytesIO()
        boundary = parse_options_header(content_type)[1].get(b"boundary", b"")
        if not 0 < len(boundary) <= 200:
            raise InvalidForm("The form's Content-Type has no boundary. Let your client set that header.")
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._read_header,
                "on_header_value": self._read_header,
                "on_header_end": lambda: self._headers.append(b""),
                "on_headers_finished": self._begin_content,
                "on_part_data": self._read_content,
                "on_part_end": self._end_content,
                "on_end": self._end,
            },
        )

    def write(self, chunk: bytes) -> None:
        try:
            self._parser.write(chunk)
        except (FormParserError, UnicodeDecodeError) as error:
            raise InvalidForm(
                f"The body is not a well-formed form: {error}. Send it as `curl -F` does, settings in UTF-8."
            ) from None

    def close(self) -> None:
        self._content.close()

    def form(self, query: list[tuple[str, str]]) -> Form:
        if not self._complete:
            raise InvalidForm("The form ends before its closing boundary. Send it again, whole.")
        if "file" not in self._files:
            raise InvalidForm("The form has no file in its field 'file'. Add one: `curl -F file=@data.csv`.")
        return Form(query + self._fields, self._files["file"], self._files.get("validation"))

    def _read_header(self, data: bytes, start: int, end: int) -> None:
        self._headers[-1] += data[start:end]

    def _begin_content(self) -> None:
        disposition = next((line for line in self._headers if line.lower().startswith(b"content-disposition")), b"")
        options, self._headers = parse_options_header(disposition)[1], [b""]
        self._name = options.get(b"name", b"").decode()
        filename = options.get(b"filename", b"").decode(errors="replace")
        self._is_file = bool(filename)
        if not filename or self._name == "range":  # A range file is a setting of its model.
            self._content = BytesIO()
        elif self._name not in ("file", "validation"):
            raise InvalidForm(f"The form has a file in the field {self._name!r:.60}. Call that field 'file'.")
        elif self._name in self._files:
            raise InvalidForm(f"The form has two files called {self._name!r}. Join them into one.")
        else:
            self._files[self._name] = DataFile(self._folder / self._name, filename)
            self._content = self._files[self._name].path.open("wb")

    def _read_content(self, data: bytes, start: int, end: int) -> None:
        if isinstance(self._content, BytesIO):
            self._field_bytes += end - start
            if self._field_bytes > MOST_FIELD_BYTES:
                raise BodyTooLarge(
                    f"The form's settings are larger than {MOST_FIELD_BYTES:,} bytes. Put rows in 'file'."
                )
        self._content.write(data[start:end])

    def _end_content(self) -> None:
        if isinstance(self._content, BytesIO):
            # An empty field counts as left out, which an empty file must not: it is for its reader to refuse.
            content = self._content.getvalue()
            text = content.decode(errors="replace") or "\n" if self._is_file else content.decode()
            self._fields.append((self._name, text))
            if len(self._fields) > MOST_FIELDS:
                raise BodyTooLarge(f"The form has over {MOST_FIELDS:,} fields. Send a list as JSON text.")
        self._content.close()

    def _end(self) -> None:
        self._complete = True
