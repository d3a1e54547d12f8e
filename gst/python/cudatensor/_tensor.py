"""Tensors, and their way out and in through DLPack."""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._records import Slot, make_slot

DL_CPU, DL_CUDA = 1, 2
DL_VERSION = (1, 0)
# GstCudaTensorExport
UNORDERED, ON_HOST, ON_BRIEF_STREAM = 1, 2, 3
NO_STREAM, LEGACY_STREAM = -1, 1


class SupportsDLPack(Protocol):
    @property
    def __dlpack__(self) -> Any: ...
    @property
    def __dlpack_device__(self) -> Any: ...


class Tensor:
    """A dense, read-only tensor. It stays valid for as long as it, or an array of it, is held."""

    def __init__(self, handle: _native.Tensor, *, on_host: bool = False) -> None:
        self._handle = handle
        self.shape, self.dtype, gpu, self._has_labels = _native.describe(handle)
        self._gpu = None if on_host or gpu < 0 else gpu

    @property
    def device(self) -> str:
        """Such as "cpu" or "cuda:0", as torch spells it."""
        return "cpu" if self._gpu is None else f"cuda:{self._gpu}"

    @functools.cached_property
    def slots(self) -> tuple[Slot, ...]:
        """One for each valid row. Those come first."""
        return tuple(map(make_slot, _native.slots(self._handle)))

    def data_ptr(self) -> int:
        """The address on its device. On a GPU the bytes may not be written yet."""
        return _native.address(self._handle, self._gpu is None)

    def cpu(self) -> Tensor:
        """The same tensor on the host. A GPU's is waited for and copied when it is first read."""
        return Tensor(self._handle, on_host=True)

    def numpy(self) -> NDArray[Any]:
        """A read-only array on the bytes of cpu()."""
        if self.dtype == "bfloat16":
            raise TypeError("NumPy has no bfloat16; use torch.from_dlpack, or another dtype")
        return np.from_dlpack(self.cpu())

    def labels(self) -> list[Any]:
        """The texts of a tensor such as argsort.labels, nested as its axes are."""
        if not self._has_labels:
            raise ValueError(
                "this tensor has no labels; cudaargsort labels=FILE makes one that has"
            )
        return texts_of(self, self.numpy())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (DL_CPU, 0) if self._gpu is None else (DL_CUDA, self._gpu)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device not in (None, self.__dlpack_device__()):
            if dl_device != (DL_CPU, 0) or copy is False:
                raise BufferError(
                    f"a tensor on {self.device} is not on DLPack's device {dl_device}"
                )
            return self.cpu().__dlpack__(max_version=max_version, copy=copy)
        how, stream = self._ordering(stream)
        if copy:
            if self._gpu is not None:
                raise BufferError("a GPU's tensor is only shared; copy the array that you get")
            return self.numpy().copy().__dlpack__(max_version=max_version)
        is_versioned = max_version is not None and max_version >= DL_VERSION
        export = _native.export_versioned if is_versioned else _native.export_legacy
        return export(self._handle, how, stream)

    def _ordering(self, stream: int | None) -> tuple[int, int]:
        if self._gpu is None:
            if stream not in (None, NO_STREAM):
                raise ValueError(f"stream is {stream}; a tensor on the CPU takes None")
            return ON_HOST, 0
        if stream == NO_STREAM:
            return UNORDERED, 0
        if stream is not None and stream < LEGACY_STREAM:
            raise ValueError(f"stream is {stream}; DLPack takes None, -1, 1, 2 or a CUDA stream")
        return ON_BRIEF_STREAM, stream or LEGACY_STREAM

    def __reduce__(self) -> str:
        raise TypeError("a Tensor cannot leave its process; send its numpy() instead")

    def __repr__(self) -> str:
        return f"Tensor({self.dtype}{list(self.shape)}, {self.device})"


def texts_of(tensor: Tensor, indices: NDArray[Any]) -> list[Any]:
    look_up = np.frompyfunc(functools.partial(_native.label, tensor._handle), 1, 1)
    return list(look_up(indices).tolist())


def on_own_gpu(array: Any) -> contextlib.AbstractContextManager[object]:
    """torch and CuPy order an export after the current stream of the current GPU."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        array_device = torch.cuda.device_of(array)
    else:
        array_device = getattr(array, "device", None)
    is_scope = isinstance(array_device, contextlib.AbstractContextManager)
    return array_device if is_scope else contextlib.nullcontext()


def borrow(array: SupportsDLPack, input: Tensor | None) -> _native.Tensor:
    """The array's own memory with the slots of `input`, read after the work that writes it."""
    if isinstance(array, np.ndarray):
        array = np.ascontiguousarray(array)
    elif hasattr(array, "detach"):
        # torch exports nothing that takes part in autograd, as a model's output does.
        array = array.detach().contiguous()
    elif not hasattr(array, "__dlpack__"):
        raise TypeError(
            f"a {type(array).__name__} cannot be attached; it takes a tensor that speaks DLPack,"
            " such as torch's or NumPy's"
        )
    kind, number = array.__dlpack_device__()
    stream = _native.import_stream(number) if kind == DL_CUDA else None
    with on_own_gpu(array):
        try:
            capsule = array.__dlpack__(stream=stream, max_version=DL_VERSION)
        except TypeError:  # How a producer from before DLPack 1.0 answers.
            capsule = array.__dlpack__(stream=stream)
    return _native.import_capsule(capsule, stream or 0, input._handle if input else None)
