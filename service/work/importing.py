"""A model that a client sent: ours, or LIBSVM's."""

from pydantic import BaseModel, ConfigDict, Field

from service.forms import Form, Payload
from service.schemas import AliasName, Tags
from svm_core.errors import InvalidSetting
from svm_core.formats import files
from svm_core.formats.libsvm import text as libsvm_text
from svm_core.model.trained import TrainedModel


class ImportSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    range: str | None = Field(None, description="LIBSVM: the file that `svm-scale -s` wrote, or its text.")
    n_columns: int | None = Field(
        None, ge=1, le=libsvm_text.MOST_INDEX, description="LIBSVM: a row's width, if more than the model shows."
    )
    alias: AliasName | None = Field(None, description="An alias to point at the model.")
    tags: Tags = Field({}, max_length=100, description="Your own notes; `GET /models` filters by them.")


def read_import(payload: Payload) -> tuple[TrainedModel, Tags, str | None]:
    """The model, its tags and its alias."""
    if not isinstance(payload, Form):  # It began as JSON does.
        return files.loads(payload), {}, None
    settings = payload.settings(ImportSettings)
    if payload.validation is not None:
        raise InvalidSetting("A model is imported without rows. Remove validation, and evaluate it afterwards.")
    if settings.range is not None and not {"\r", "\n"} & set(settings.range):
        raise InvalidSetting(
            f"'range' is {settings.range!r:.60}, which is one line. Send the file that `svm-scale -s` wrote, "
            "with its line breaks, and not its name: `curl -F range=@FILE`."
        )
    range_file = None if settings.range is None else settings.range.encode()
    return files.loads(payload.file.path.read_bytes(), range_file, settings.n_columns), settings.tags, settings.alias
