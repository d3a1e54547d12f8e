"""Python's values as a pipeline's description would spell them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from . import _native


def as_text(value: object) -> str:
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Iterable):
        return ",".join(map(as_text, value))
    # A count of nanoseconds is often written as 2e9.
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def set_properties(element: _native.Element, properties: Mapping[str, object]) -> None:
    for name, value in properties.items():
        _native.set_property(element, name, as_text(value))
