"""Has numpy or torch import each kind of tensor: `consumer.py LIBRARY numpy|torch`."""

import ctypes
import importlib
import math
import sys
from typing import Any

ELEMENTS = {
    "u8": "uint8",
    "u16": "uint16",
    "u32": "uint32",
    "u64": "uint64",
    "usize": "uint64",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "isize": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
}
SHAPES = [(2, 3, 4), (5,), (), (3, 0)]
# The capsule keeps a pointer to its name.
NAME = b"dltensor_versioned"

library = ctypes.CDLL(sys.argv[1])
library.counting.restype = ctypes.c_void_p
library.live_bytes.restype = ctypes.c_size_t
new_capsule = ctypes.pythonapi.PyCapsule_New
new_capsule.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p]
new_capsule.restype = ctypes.py_object


class Counting:
    """A tensor of the values 0, 1, 2 and so on."""

    def __init__(self, element: str, shape: tuple[int, ...]) -> None:
        self.element, self.shape, self.address = element, shape, ctypes.c_size_t()

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0)

    def __dlpack__(self, *, max_version: tuple[int, int], **_: object) -> object:
        assert max_version[0] == 1
        lengths = (ctypes.c_size_t * len(self.shape))(*self.shape)
        dimensions = ctypes.c_size_t(len(lengths))
        managed = library.counting(self.element.encode(), lengths, dimensions, ctypes.byref(self.address))
        return new_capsule(managed, NAME, None)


def check(framework: Any, element: str, shape: tuple[int, ...]) -> None:
    before, source, size = library.live_bytes(), Counting(element, shape), math.prod(shape)
    array = framework.from_dlpack(source)
    assert array.dtype == getattr(framework, ELEMENTS[element])
    assert tuple(array.shape) == shape
    assert array.reshape(size).tolist() == list(range(size))
    if size:
        address = array.data_ptr() if framework.__name__ == "torch" else array.ctypes.data
        assert address == source.address.value, "the values were copied"
        array[...] = 1
    view = array[None]
    del array
    assert library.live_bytes() > before, "the memory was freed under a view"
    del view
    assert library.live_bytes() == before, "the deleter did not free everything"


def main() -> None:
    framework = importlib.import_module(sys.argv[2])
    elements = [element for element, name in ELEMENTS.items() if hasattr(framework, name)]
    for element in elements:
        for shape in SHAPES:
            check(framework, element, shape)
    print(len(elements), "types")


main()
