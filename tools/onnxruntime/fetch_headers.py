"""Put ONNX Runtime's headers into a folder. Its wheels have none, so they come from conda-forge."""

import argparse
import asyncio
import shutil
import tempfile
from pathlib import Path

import rattler

PACKAGE = "onnxruntime-cpp"
# Older headers work with every newer library.
WANTED = f"{PACKAGE} ==1.20.1 *cpu*"


async def fetch(folder: Path) -> None:
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [WANTED], virtual_packages=system)
    own = [record for record in records if record.name.normalized == PACKAGE]
    with tempfile.TemporaryDirectory() as prefix:
        await rattler.install(own, prefix, show_progress=False)
        shutil.copytree(
            Path(prefix, "include/onnxruntime/core/session"), folder, dirs_exist_ok=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    asyncio.run(fetch(parser.parse_args().folder))
