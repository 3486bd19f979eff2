"""The base of typed results: `scores.accuracy` is `scores["accuracy"]`, and each result is its own JSON."""

from functools import cache
from inspect import get_annotations
from operator import methodcaller
from typing import Any, ClassVar, NotRequired

from pydantic import GetCoreSchemaHandler, TypeAdapter
from pydantic_core import CoreSchema, core_schema
from typing_extensions import TypedDict

_ANYTHING = TypeAdapter[Any](Any)


class AttributeDict(dict[str, Any]):
    """A dict whose annotated keys are attributes too. One that is `= None` may be absent, in the JSON too."""

    _key_types: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls) -> None:
        cls._key_types = dict(cls._key_types)
        for name, kind in get_annotations(cls).items():
            cls._key_types[name] = NotRequired[kind] if name in vars(cls) else kind
            setattr(cls, name, property(methodcaller("get", name)))

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler.generate_schema(_typed_dict(cls))
        return core_schema.no_info_after_validator_function(lambda fields: cls(**fields), schema)

    def model_dump(self, **options: Any) -> dict[str, Any]:
        """As plain dicts and lists. It takes the options of pydantic's `model_dump`."""
        return dict(_ANYTHING.dump_python(self, **options))

    def model_dump_json(self, **options: Any) -> str:
        return _ANYTHING.dump_json(self, **options).decode()


@cache
def _typed_dict(kind: type[AttributeDict]) -> Any:
    return TypedDict(kind.__name__, kind._key_types)  # type: ignore[operator]
