"""What this process holds, for the programs of test_leaks.py."""

import ctypes
import gc
import os
from typing import NamedTuple


class Heap(ctypes.Structure):
    """glibc's struct mallinfo2."""

    FIELDS = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = tuple((name, ctypes.c_size_t) for name in FIELDS.split())


mallinfo2 = ctypes.CDLL(None).mallinfo2
mallinfo2.restype = Heap


class Usage(NamedTuple):
    heap_bytes: int
    threads: int
    descriptors: int


def usage():
    gc.collect()
    heap = mallinfo2()
    threads, descriptors = (len(os.listdir(f"/proc/self/{name}")) for name in ("task", "fd"))
    return Usage(heap.uordblks + heap.hblkhd, threads, descriptors)


def print_growth_since(before):
    print(*(now - then for now, then in zip(usage(), before, strict=True)))
