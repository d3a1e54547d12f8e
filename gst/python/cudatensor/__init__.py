"""GStreamer pipelines that give model-ready tensors, with your model in the middle."""

from ._system import naming_missing_library

with naming_missing_library():
    from ._native import Error

from ._batch import Batch
from ._files import Dataset, FileFacts, probe, read
from ._library import init
from ._objects import Object
from ._pipeline import Pipeline
from ._records import Event, Region, Slot
from ._runner import PipelineError
from ._tensor import Tensor
from .gallery import append_to_gallery

__all__ = [
    "Batch",
    "Dataset",
    "Error",
    "Event",
    "FileFacts",
    "Object",
    "Pipeline",
    "PipelineError",
    "Region",
    "Slot",
    "Tensor",
    "append_to_gallery",
    "init",
    "probe",
    "read",
]
