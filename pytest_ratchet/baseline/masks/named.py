"""The masks that the user names: globs, and syrupy's matchers and filters."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from pytest_ratchet.baseline.masks.placeholders import Ignored, is_scalar
from pytest_ratchet.baseline.settings import Mask
from pytest_ratchet.errors import RatchetError
from pytest_ratchet.trace.canonical import Json, canonical, tag_of
from pytest_ratchet.trace.text import printable

_Path: TypeAlias = tuple[tuple[Any, type], ...]


@functools.lru_cache(maxsize=256)
def glob(pattern: str) -> re.Pattern[str]:
    """The expression for a glob. It matches a path that has a dot before each of its parts."""
    parts = re.sub(r"\[(\d+|\*)\]", r".\1", pattern).removeprefix(".").split(".")
    return re.compile(
        "".join(
            r"(?:\..*)?" if part == "**" else r"\." + "[^.]*".join(map(re.escape, part.split("*")))
            for part in parts
        ),
        re.DOTALL,
    )


def described(mask: Mask) -> str:
    """A mask as it is locked: a function by its name, and the paths and types that it holds."""
    if isinstance(mask, str):
        return mask
    name = getattr(mask, "__qualname__", type(mask).__qualname__)
    if not getattr(mask, "__module__", "").startswith("syrupy."):
        # A change to the user's own function shows in the values that it masks.
        return f"{name.rpartition('<locals>.')[2]}()"
    held = [cell.cell_contents for cell in mask.__closure__ or ()]
    return f"{name.partition('.')[0]}({', '.join(sorted(set(_words(held))))})"


def _words(held: Any) -> Iterator[str]:
    if isinstance(held, Mapping):
        yield from _words(list(held.items()))
    elif isinstance(held, list | tuple | set | frozenset):
        for item in held:
            yield from _words(item)
    elif isinstance(held, type):
        yield held.__name__
    elif callable(held):
        if getattr(held, "__name__", "<lambda>") != "<lambda>":
            yield described(held)
    elif type(held) in (str, int, float):
        yield str(held)


class NamedMasks:
    """Marks the parts of a value that a test's ``ignore=`` covers."""

    def __init__(self, masks: Sequence[Mask]) -> None:
        self._any = bool(masks)
        self._globs = [glob(mask) for mask in masks if isinstance(mask, str)]
        self._filters: list[Callable[..., Any]] = []
        self._matchers: list[Callable[..., Any]] = []
        for mask in masks:
            if not isinstance(mask, str):
                (self._filters if _is_filter(mask) else self._matchers).append(mask)

    def mark(self, data: Json, root: str, original: Any) -> Json:
        """Mark a canonical value. A glob's path may start at *root*, or inside the value.

        A matcher is shown the *original* object, whose types the canonical form does not keep.
        """
        return self._mark(data, original, f".{root}", "", ()) if self._any else data

    def mark_fields(self, data: Json, root: str) -> Json:
        """Mark the fields of a mapping that has to stay one, as a step's arguments have."""
        if not self._any:
            return data
        if any(glob.fullmatch(f".{root}") for glob in self._globs):
            return {key: Ignored.of(item) for key, item in data.items()}
        return {
            key: self._mark(item, item, f".{root}", f".{key}", ((key, type(item)),))
            for key, item in data.items()
        }

    def _mark(self, data: Json, original: Any, root: str, inner: str, path: _Path) -> Json:
        if any(glob.fullmatch(root + inner) or glob.fullmatch(inner) for glob in self._globs):
            return Ignored.of(data)
        if path and any(drops(prop=path[-1][0], path=path[:-1]) for drops in self._filters):
            return Ignored.of(data)
        for matcher in self._matchers:
            replacement = _matched(matcher, original, path, root + inner)
            if type(replacement).__module__.startswith("syrupy."):
                return Ignored.of(data)
            if replacement is not original:
                data, original = canonical(replacement, (root + inner)[1:]), replacement
        if is_scalar(data) or tag_of(data) in ("$set", "$secret"):
            return data

        def part(key: Any, item: Json) -> Json:
            found = _part_of(original, key, item) if self._matchers else item
            return self._mark(item, found, root, f"{inner}.{key}", (*path, (key, type(found))))

        if isinstance(data, list):
            return [part(index, item) for index, item in enumerate(data)]
        if tag_of(data) == "$map":
            return {"$map": [[key, part(key, item)] for key, item in data["$map"]]}
        return {key: part(key, item) for key, item in data.items()}


def _is_filter(mask: Callable[..., Any]) -> bool:
    for keyword in ("data", "prop"):
        try:
            inspect.signature(mask).bind(**{keyword: None, "path": ()})
        except (TypeError, ValueError):
            continue
        return keyword == "prop"
    raise RatchetError(
        f"ignore= cannot use {described(mask)}: a matcher takes (*, data, path), "
        "and a filter takes (*, prop, path)"
    )


def _matched(matcher: Callable[..., Any], original: Any, path: _Path, place: str) -> Any:
    try:
        return matcher(data=original, path=path)
    except TypeError as error:  # syrupy's own message quotes the value, which may be a secret
        raise RatchetError(
            f"the mask {described(matcher)} does not take the {type(original).__name__} "
            f"at {printable(place[1:])} ({type(error).__name__})"
        ) from None


def _part_of(original: Any, key: Any, default: Json) -> Any:
    try:
        return original[key] if isinstance(original, Mapping | Sequence) else getattr(original, key)
    except (LookupError, AttributeError, TypeError):
        return default
