"""Print what programs and pipelines can rely on, one fact a line. Run it under ./dev exec.

Each release's list is kept in tests/released/, and a test checks that all of it still holds.
"""

import inspect
import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cudatensor


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def elements(build: Path) -> Iterator[str]:
    for section in output_of(build / "tests/element_reference").split("\n## [")[1:]:
        element, table = section.partition("]")[0], ""
        for line in section.splitlines():
            cells = [cell.strip() for cell in re.sub("[`†]", "", line).split("|")[1:-1]]
            if re.match("Signal|Action signal", line):
                yield f"{element}: {line.replace('`', '')}"
            elif cells and not line.startswith(("| `", "|-")):
                table = cells[0].lower()
            elif line.startswith("| `") and table == "pad":
                name, presence, media = cells
                yield from (f"{element}: pad {name}, {presence}, {m}" for m in media.split(", "))
            elif line.startswith("| `"):
                name, kind, default, _ = cells
                yield f"{element}: {table} {name}, {kind}, default {default or 'none'}"
                if "†" not in line:
                    yield f"{element}: {table} {name} can change while playing"
                for choice in re.findall("`(.*?)`", line.partition("<br>")[2]):
                    yield f"{element}: {table} {name} takes {choice}"


def installed(build: Path) -> Iterator[str]:
    files = json.loads(output_of("meson", "introspect", "--installed", build))
    for source, target in files.items():
        if header := re.search(r"/include/(.*)", target):
            yield f"header {header[1]}"
        if target.endswith("/libgstcudatensor-1.0.so"):
            library = next(build.glob(f"gst/*/{Path(target).name}"))
            symbols = output_of("nm", "-D", "--defined-only", "--just-symbols", library)
            yield from (f"symbol {symbol}" for symbol in symbols.split())
        if target.endswith("/cudatensor.h"):
            yield from declarations(Path(source).read_text())


def declarations(header: str) -> Iterator[str]:
    """The order of fields and enumerators is part of the ABI."""
    code = " ".join(re.sub(r"/\*.*?\*/|^#.*?$", "", header, flags=re.S | re.M).split())
    for body, name in re.findall(r"typedef (?:struct|enum) \{(.*?)\} (\w+);", code):
        members = body.split(";" if ";" in body else ",")
        yield from (f"C {name} {i}: {m.strip()}" for i, m in enumerate(members) if m.strip())
    yield from (f"C {call}" for call in re.findall(r"[\w*]+ gst_cuda_tensor_\w+\(.*?\)", code))


def parameters(name: str, function: Any) -> Iterator[str]:
    listed = inspect.signature(function).parameters.values()
    for place, parameter in enumerate(listed):
        where = "by keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"at {place}"
        yield f"Python {name} takes {parameter.name} {where}"
    needed = [p.name for p in listed if p.default is p.empty and p.name not in ("self", "cls")]
    yield f"Python {name} needs {', '.join(needed) or 'nothing'}"


def python_names() -> Iterator[str]:
    for name in cudatensor.__all__:
        value = getattr(cudatensor, name)
        yield f"Python {name}"
        if not (inspect.isclass(value) and issubclass(value, BaseException)):
            yield from parameters(name, value)
        own = [base for base in getattr(value, "__mro__", ()) if "cudatensor" in base.__module__]
        for member in {member for base in own for member in vars(base)}:
            item = getattr(value, member)
            is_method = inspect.isfunction(item) and item.__module__.startswith("cudatensor")
            if not member.startswith("_") or (is_method and member.startswith("__")):
                yield f"Python {name}.{member}"
            if is_method and not member.startswith("_"):
                yield from parameters(f"{name}.{member}", item)


def flags() -> Iterator[str]:
    for line in re.findall(r"^  (-.*)", output_of("cudatensor-resize", "--help"), re.M):
        names = re.findall(r"(?<![\w-])--?[\w-]+", line)
        yield from (f"cudatensor-resize {name}" for name in names)
        choices = line.split()[-1].split("|") if "|" in line else []
        yield from (f"cudatensor-resize {names[-1]} {choice}" for choice in choices)


def main() -> None:
    build = Path(shutil.which("cudatensor-resize") or "").parents[2]
    print(*sorted({*elements(build), *installed(build), *python_names(), *flags()}), sep="\n")


if __name__ == "__main__":
    main()
