"""The families of data classes that a recorded value may be rebuilt as.

A name read from a store never causes an import or an arbitrary call. It picks a class that the
program has loaded, and only one of the family that the record says.
"""

import dataclasses
import enum
import functools
import sys
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from pytest_ratchet.trace.canonical import Tagged, canonical


class Family(NamedTuple):
    """How to take apart, and put together, the objects of some classes."""

    includes: Callable[[type], bool]
    take_apart: Callable[[Any], Any]
    rebuild: Callable[[Any, Any], Any] = lambda cls, parts: cls(parts)
    without_class: Callable[[Any], Any] = lambda parts: parts


def _from_pydantic(*names: str) -> Callable[[type], bool]:
    return lambda cls: any(
        base.__name__ in names and base.__module__.startswith("pydantic.") for base in cls.__mro__
    )


_is_url = _from_pydantic("_BaseUrl", "_BaseMultiHostUrl")


def _beneath(base: type) -> Callable[[type], bool]:
    return lambda cls: cls is not base and issubclass(cls, base)


def _model_parts(model: Any) -> list[Any]:
    declared = type(model).model_fields
    fields = {name: item for name, item in vars(model).items() if name in declared}
    return [fields | (model.model_extra or {}), sorted(model.model_fields_set)]


def _model(cls: Any, parts: list[Any]) -> Any:
    # Validators have run once. A second time they might change the value, or refuse it.
    fields, given = parts
    if any(f.is_required() and name not in fields for name, f in cls.model_fields.items()):
        raise TypeError("a field has been added")
    model = cls.model_construct(_fields_set=set(given), **fields)
    vars(model).update({name: fields[name] for name in cls.model_fields if name in fields})
    return model


def _dataclass(cls: Any, parts: dict[str, Any]) -> Any:
    instance = object.__new__(cls)
    for field in dataclasses.fields(cls):
        if field.name in parts:
            value = parts[field.name]
        elif field.default is not dataclasses.MISSING:
            value = field.default
        elif field.default_factory is not dataclasses.MISSING:
            value = field.default_factory()
        else:
            raise TypeError("a field has been added")
        object.__setattr__(instance, field.name, value)
    return instance


def _filled(method: str) -> Callable[[Any, Any], Any]:
    def rebuild(cls: Any, parts: Any) -> Any:
        instance = cls.__new__(cls)
        getattr(instance, method)(parts)
        return instance

    return rebuild


def _scalar(base: Any, exact: Callable[[Any], Any]) -> Family:
    return Family(_beneath(base), exact, lambda cls, parts: base.__new__(cls, parts))


FAMILIES = {
    "enum": Family(_beneath(enum.Enum), lambda member: member.value),
    "secret": Family(
        _from_pydantic("_SecretBase"),
        lambda secret: secret.get_secret_value(),
        without_class=lambda parts: Tagged({"$secret": canonical(parts)}),
    ),
    "model": Family(_from_pydantic("BaseModel"), _model_parts, _model, lambda parts: parts[0]),
    "dumped": Family(
        _from_pydantic("BaseModel"),
        lambda model: model.model_dump(warnings=False),
        lambda cls, parts: cls.model_validate(parts, by_name=True),
    ),
    "dataclass": Family(
        dataclasses.is_dataclass,
        lambda value: {f.name: getattr(value, f.name) for f in dataclasses.fields(value)},
        _dataclass,
    ),
    "text": Family(
        lambda cls: issubclass(cls, PurePath) or cls.__module__ == "ipaddress" or _is_url(cls), str
    ),
    "tuple": Family(_beneath(tuple), list, tuple.__new__, tuple),
    "mapping": Family(lambda c: c is not Tagged and _beneath(dict)(c), dict, _filled("update")),
    "sequence": Family(lambda c: c is deque or _beneath(list)(c), list, _filled("extend")),
    "str": _scalar(str, str.__str__),
    "int": _scalar(int, int.__int__),
    "float": _scalar(float, float.__float__),
}


@functools.lru_cache(maxsize=1024)
def family_of(cls: type) -> str | None:
    """The name of the first family that includes a class."""
    search.cache_clear()  # a class that is new here may be a later one of a name that was found
    return next((name for name, family in FAMILIES.items() if family.includes(cls)), None)


def class_name(cls: type) -> str:
    """What :func:`loaded_class` finds a class by."""
    return f"{cls.__module__}:{cls.__qualname__}".replace("__mp_main__:", "__main__:")


def loaded_class(name: str) -> type | None:
    """The class of that name, if the program has loaded it."""
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    if found is None:
        return None
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)  # a module's __getattr__ might import
    return found if isinstance(found, type) else search(name)


@functools.lru_cache(maxsize=256)
def search(name: str) -> type | None:
    """Look through all classes for one made in a function, or by subscripting a generic.

    The latest of its name is the one in use. This takes milliseconds, hence the cache.
    """
    path = name.partition(":")[2]
    named = (cls for cls in _descendants(object) if cls.__qualname__ == path)
    return next((cls for cls in named if class_name(cls) == name), None)


def _descendants(base: type) -> Iterator[type]:
    children: list[type] = type.__subclasses__(base)
    for cls in reversed(children):
        if cls.__bases__[0] is base:
            yield cls
            yield from _descendants(cls)
