"""Python's values as a pipeline's description would spell them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from . import _native
from ._system import nearest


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
    try:
        _native.set_properties(element, {name: as_text(v) for name, v in properties.items()})
    except ValueError as error:
        unknown = re.search(r"has no property (\S+)$", str(error))
        if unknown and (hint := nearest(unknown[1], _native.property_names(element))):
            raise ValueError(f"{error}. {hint}") from None
        raise
