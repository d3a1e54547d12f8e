"""Small ONNX models whose every output is known, and pipelines that run them."""

import logging.handlers
import re
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from support import records

from cudatensor import Pipeline, PipelineError


def save(path, graph, constants=None, **metadata):
    """`graph` is in ONNX's text format, without its name."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> test {graph}')
    for name, array in (constants or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def channel_means(path, shape="N,3,H,W", gain=1, dtype="float", axes=(2, 3), output="means"):
    return save(
        path,
        f"""({dtype}[{shape}] images) => (float[{shape.split(",")[0]},C] {output}) {{
            cast = Cast<to=1>(images)
            plain = ReduceMean<axes={list(axes)}, keepdims=0>(cast)
            {output} = Mul(plain, gain)
        }}""",
        {"gain": np.float32(gain)},
    )


def constant(path, outputs, inputs="", **metadata):
    """Takes one picture of 64x64, and gives these arrays whatever it shows."""
    kinds = {"float32": "float", "float16": "float16", "int64": "int64"}
    declared = ", ".join(
        f"{kinds[array.dtype.name]}{list(array.shape)} {name}" for name, array in outputs.items()
    )
    nodes = " ".join(f"{name} = Identity(fixed_{name})" for name in outputs)
    return save(
        path,
        f"(float[1,3,64,64] images{inputs}) => ({declared}) {{ {nodes} }}",
        {f"fixed_{name}": array for name, array in outputs.items()},
        **metadata,
    )


def flat(level, width=32, height=32, frames=1):
    """A source of gray RGB frames."""
    return (
        f"videotestsrc num-buffers={frames} pattern=solid-color"
        f" foreground-color={0xFF000000 + 0x010101 * level}"
        f" ! video/x-raw,format=RGB,width={width},height={height}"
    )


def on(backend, description):
    """With no falling back to the CPU."""
    description = re.sub(r"\bcudainfer\b", f"cudainfer provider={backend}", description)
    computing = (
        r"\bcuda(filesrc|record|batch|unbatch|resize|detect|argsort|match|overlay|tensorstats)\b"
    )
    return re.sub(computing, rf"\g<0> backend={backend}", description)


def run_to_end(description):
    """Returns the warnings, and the error if there is one."""
    heard = logging.handlers.BufferingHandler(100)
    logging.getLogger("cudatensor").addHandler(heard)
    errors = []
    try:
        with Pipeline(description) as pipeline:
            pipeline.wait(timeout=60)
    except PipelineError as error:
        errors.append(str(error))
    finally:
        logging.getLogger("cudatensor").removeHandler(heard)
    return "\n".join([record.getMessage() for record in heard.buffer] + errors)


def lines(backend, description, sink=""):
    """What a sink writes after it, with no warning."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "lines")
        assert (
            run_to_end(on(backend, f"{description} ! cudatensorsink location={file} {sink}")) == ""
        )
        return records(file.read_text()) if file.exists() else None


def complaint(backend, description):
    return run_to_end(on(backend, f"{description} ! fakesink"))
