"""Export and import models, in a child."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, Field

from service.forms import Form, Payload, read_fields
from service.jobs.limits.memory import require_room
from service.schemas import AliasName, Tags
from service.work.parse_cost import LARGE_BYTES
from svm_core.errors import InvalidSetting
from svm_core.formats import files, native
from svm_core.formats.files import Format
from svm_core.formats.libsvm import text as libsvm_text
from svm_core.model.trained import TrainedModel

if TYPE_CHECKING:
    from service.operations.service import Service

RANGE_FILE = "LIBSVM: the file that `svm-scale -s` wrote, or its text."


class ImportSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    range: str | None = Field(None, description=RANGE_FILE)
    n_columns: int | None = Field(
        None, ge=1, le=libsvm_text.MOST_INDEX, description="LIBSVM: a row's width, if more than the model shows."
    )
    alias: AliasName | None = Field(None, description="An alias to point at the model.")
    tags: Tags = Field({}, max_length=100, description="Your own notes; `GET /models` filters by them.")


async def export(service: "Service", model: TrainedModel, format: Format, number_classes: bool) -> bytes:
    write = partial(files.dumps, model, format, number_classes=number_classes)
    # Our own file is only copied and hashed, which is less work than sending the model to a child.
    if format == "native":
        if model.nbytes > LARGE_BYTES:
            require_room(model.nbytes)
        return await service.in_thread(write)
    return await service.reader.call(write, size=model.nbytes)


async def import_model(service: "Service", payload: Payload) -> str:
    """Store a model that was trained elsewhere, as ready. Returns its id."""
    model, tags, alias = await service.read(_read_import, payload)
    content, summary = await asyncio.to_thread(lambda: (native.dumps(model), model.summary.model_dump(mode="json")))
    return await asyncio.to_thread(service.store.adopt, content, summary, tags, alias)


def _read_import(payload: Payload) -> tuple[TrainedModel, Tags, str | None]:
    """The model, its tags and its alias."""
    if not isinstance(payload, Form):  # It began as JSON does.
        return files.loads(payload), {}, None
    settings = read_fields(ImportSettings, payload.fields)
    if payload.validation is not None:
        raise InvalidSetting("A model is imported without rows. Remove validation, and evaluate it afterwards.")
    if settings.range is not None and not {"\r", "\n"} & set(settings.range):
        raise InvalidSetting(
            f"'range' is {settings.range!r:.60}, which is one line. Send the file that `svm-scale -s` wrote, "
            "with its line breaks, and not its name: `curl -F range=@FILE`."
        )
    range_file = None if settings.range is None else settings.range.encode()
    return files.loads(payload.file.path.read_bytes(), range_file, settings.n_columns), settings.tags, settings.alias
