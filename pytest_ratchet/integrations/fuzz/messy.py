"""Ways in which models misspell a valid call, each with just one reading."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from hypothesis import strategies as st

from pytest_ratchet.harness.arguments.nodes import Branch, Node
from pytest_ratchet.integrations.fuzz.places import places, swapped

_SPELLINGS: list[Callable[[str], str]] = [
    str,
    "```json\n{}\n```".format,
    "Here is the call: {}".format,
    "{}<|call|>".format,
    "{0}{0}".format,
    json.dumps,
    lambda text: text if text == "{}" else f"{text[:-1]},}}",
]


def messy_forms(args: dict[str, Any], root: Node) -> st.SearchStrategy[str]:
    """Texts that must come to the same call as *args*."""
    forms = [
        swapped(args, path, form)
        for path, value, branch in places(args, root)
        if path
        for form in _forms(value, branch)
    ]
    return st.builds(
        lambda data, spell: spell(json.dumps(data)),
        st.sampled_from([args, *forms]),
        st.sampled_from(_SPELLINGS),
    )


def _forms(value: Any, branch: Branch) -> Iterator[Any]:
    if branch.type != "string" and not isinstance(value, str):
        yield json.dumps(value)
    elif value.isascii() and [str(m).lower() for m in branch.enum or ()].count(value.lower()) == 1:
        yield value.swapcase()
