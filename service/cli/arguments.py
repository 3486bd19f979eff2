"""A command's files, and its flags: one for each setting, whose value stays text to be read as a form's is."""

import inspect
import os
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, BinaryIO, TypeVar

from cyclopts import Parameter
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from service.forms import read_fields, value_kinds
from svm_core.errors import InvalidSetting
from svm_core.formats.disk import check_writable
from svm_core.params import FileOptions

Command = TypeVar("Command", bound=Callable[..., None])
STANDARD_INPUT = Path("-")


def with_flags(*schemas: type[BaseModel], but: Collection[str] = ()) -> Callable[[Command], Command]:
    """Put the flags in the place of a command's `**flags`."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
        flags = {
            name: _flag(name, field, value_kinds(schema)[name])
            for schema in schemas
            for name, field in schema.model_fields.items()
            if name not in (*but, *signature.parameters)
        }
        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [inspect.Parameter(name, keyword, default=None, annotation=flags[name]) for name in flags]
        vars(command)["__signature__"] = signature.replace(parameters=own + added)
        command.__annotations__ |= flags
        return command

    return decorate


def as_keywords(schema: type[BaseModel], flags: dict[str, Any]) -> dict[str, Any]:
    """For the library: the settings that were given."""
    fields = [
        (name, str(text))
        for name, value in flags.items()
        for text in (value if isinstance(value, list) else [value])
        if text is not None
    ]
    settings = read_fields(schema, fields)
    return {name: getattr(settings, name) for name in settings.model_fields_set}


def _flag(name: str, field: FieldInfo, kinds: set[str]) -> Any:
    described = field.description or ""
    if field.default not in (None, (), {}):
        described += f" Default: {field.default}."
    is_switch = kinds - {"null"} == {"boolean"}
    parameter = Parameter(
        name=f"--{name.replace('_', '-')}",
        help=described,
        group="Reading the file" if name in FileOptions.model_fields else "Settings",
        negative=f"--no-{name.replace('_', '-')}" if is_switch else (),
    )
    kind = bool if is_switch else list[str] if kinds == {"array"} else str
    return Annotated[kind | None, parameter]


def source(path: Path) -> Path | BinaryIO:
    return sys.stdin.buffer if path == STANDARD_INPUT else path


def check_output(path: Path, *inputs: Path) -> None:
    """Before training, so that no work is lost."""
    if path == STANDARD_INPUT:
        raise InvalidSetting("-o - is not a file. Name one, such as model.svm.")
    check_writable(path, f"-o {path}")
    for read in inputs if path.exists() else ():
        if os.path.samestat(path.stat(), os.fstat(0) if read == STANDARD_INPUT else read.stat()):
            raise InvalidSetting(f"-o {path} would overwrite the data. Name another file, such as model.svm.")
