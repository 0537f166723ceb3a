"""Has torch import batches on a GPU that is behind with its work: `on_gpu.py LIBRARY cuda:0`."""

import ctypes
import sys

import torch

STEPS, LEN = 100, 1 << 20
# About 10 ms.
CYCLES = 20_000_000
# The capsule keeps a pointer to its name.
NAME = b"dltensor_versioned"
CUDA = 2

library = ctypes.CDLL(sys.argv[1])
library.start_uploads.argtypes = [ctypes.c_size_t, ctypes.c_size_t]
library.start_uploads.restype = ctypes.c_void_p
library.next_upload.argtypes = [ctypes.c_void_p, ctypes.c_ssize_t]
library.next_upload.restype = ctypes.c_void_p
library.end_uploads.argtypes = [ctypes.c_void_p]
new_capsule = ctypes.pythonapi.PyCapsule_New
new_capsule.argtypes = [ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p]
new_capsule.restype = ctypes.py_object


class Uploads:
    """Gives its next batch to each import."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal, self.pipeline = ordinal, library.start_uploads(ordinal, LEN)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (CUDA, self.ordinal)

    def __dlpack__(self, *, stream: int, **_: object) -> object:
        return new_capsule(library.next_upload(self.pipeline, stream), NAME, None)


def check(device: torch.device, stream: torch.cuda.Stream) -> int:
    """Returns the number of steps at whose end the GPU had not yet reached their batch."""
    uploads, ranges, behind = Uploads(device.index), [], 0
    with torch.cuda.stream(stream):
        for _ in range(STEPS):
            batch = torch.from_dlpack(uploads)
            assert (batch.device, batch.dtype, batch.shape) == (device, torch.int32, (1, LEN))
            torch.cuda._sleep(CYCLES)
            ranges.append(torch.stack(batch.aminmax()))
            del batch
            behind += not stream.query()
        library.end_uploads(uploads.pipeline)
        assert torch.stack(ranges).tolist() == [[step, step] for step in range(STEPS)]
    return behind


def main() -> None:
    device = torch.device(sys.argv[2])
    torch.cuda.set_device(device)
    for name, stream in [("default", torch.cuda.default_stream()), ("side", torch.cuda.Stream())]:
        behind = check(device, stream)
        assert behind > STEPS / 2, f"the host waited for the GPU in {STEPS - behind} steps"
        print(f"torch {torch.__version__}, {name} stream: {STEPS} batches are right, and {behind} were dropped before their use")


main()
