"""The base of typed results: `scores.accuracy` and `scores["accuracy"]` are the same, and each is its own JSON."""

from functools import cache
from inspect import get_annotations
from typing import Any, NotRequired

from pydantic import ConfigDict, GetCoreSchemaHandler, TypeAdapter, with_config
from pydantic_core import CoreSchema, core_schema
from typing_extensions import TypedDict


class AttributeDict(dict[str, Any]):
    """A dict whose annotated keys are attributes too. A key with a default may be absent, and stays so in the JSON."""

    __slots__ = ()
    _keys: dict[str, Any]  # Their types.

    def __init_subclass__(cls) -> None:
        cls._keys = {}
        for name, kind in get_annotations(cls).items():
            cls._keys[name] = NotRequired[kind] if name in vars(cls) else kind
            cls.add_attribute(name, vars(cls).get(name))

    @classmethod
    def add_attribute(cls, name: str, default: Any) -> None:
        setattr(cls, name, property(lambda self: self.get(name, default)))

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(cls, handler.generate_schema(_shape(cls)))

    def model_dump(self, **options: Any) -> dict[str, Any]:
        """As plain dicts and lists. It takes the options of pydantic's `model_dump`."""
        return _adapter(type(self)).dump_python(self, **options)  # type: ignore[no-any-return]

    def model_dump_json(self, **options: Any) -> str:
        return _adapter(type(self)).dump_json(self, **options).decode()


@cache
def _shape(kind: type[AttributeDict]) -> Any:
    shape = TypedDict(kind.__name__, kind._keys)  # type: ignore[misc]
    shape.__doc__ = kind.__doc__
    return with_config(ConfigDict(extra="allow"))(shape)  # A later release may have stored more.


@cache
def _adapter(kind: type[AttributeDict]) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
