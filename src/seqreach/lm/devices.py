"""Where a measurement runs, and at what precision."""

import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import torch
from filelock import FileLock, Timeout

from seqreach.errors import SeqreachError, first_line
from seqreach.lm import kernels

AUTOCAST = {"none": None, "bf16": torch.bfloat16, "fp16": torch.float16}
# The CPU's allocator, CUDA and its libraries each have their own words.
OUT_OF_MEMORY = ("can't allocate memory", "out of memory", "_STATUS_ALLOC_FAILED")

Result = TypeVar("Result")


def choose(name: str | None = None) -> torch.device:
    """`cpu`, `cuda` or `cuda:N`. By default SEQREACH_DEVICE, or else a GPU if there is one."""
    device = _named(name or os.environ.get("SEQREACH_DEVICE") or "auto")
    _try_kernel(device)
    return device


def _named(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (index or "0").isdecimal()):
        raise SeqreachError(f"device must be cpu, cuda or cuda:N, not {name}")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise SeqreachError(
            f"this job was promised a GPU ({name}), but torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} on {platform.node()}"
        )
    return torch.device(name)


def _try_kernel(device: torch.device) -> None:
    with _explaining_failure(device):
        torch.ones(1, device=device).add_(1).item()


@contextmanager
def _explaining_failure(device: torch.device) -> Iterator[None]:
    """A GPU can be counted although this torch cannot use its driver or its generation."""
    try:
        yield
    except (RuntimeError, AssertionError) as error:
        if is_out_of_memory(error):
            advice = "free it, or leave it out of CUDA_VISIBLE_DEVICES"
            raise SeqreachError(f"the memory of {device} is full: {advice}") from error
        raise SeqreachError(
            f"torch {torch.__version__}, built for CUDA {torch.version.cuda}, cannot compute on "
            f"this GPU ({first_line(error)}). A driver before 580, or a GPU as old as a V100, "
            "needs the CUDA 12.6 build of torch: see https://pytorch.org/get-started/locally/"
        ) from error


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """True fp32 with gradients, whatever the caller or the environment has switched on."""
    switches = [torch.backends.cuda.matmul, torch.backends.cudnn.conv, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
    before = [switch.fp32_precision for switch in switches]
    default_dtype, overall = torch.get_default_dtype(), "highest"
    with suppress(RuntimeError):  # torch has two sets of switches, and this fails if they disagree
        overall = torch.get_float32_matmul_precision()
    try:
        torch.set_float32_matmul_precision("highest")
        for switch in switches:
            switch.fp32_precision = "ieee"
        torch.set_default_dtype(torch.float32)
        with ExitStack() as modes:
            modes.enter_context(torch.inference_mode(False))
            if torch.get_default_device().type != "cpu":  # seeded draws are made on the CPU
                modes.enter_context(torch.device("cpu"))
            for kind in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
                modes.enter_context(torch.autocast(kind, enabled=False))
            yield
    finally:
        torch.set_default_dtype(default_dtype)
        torch.set_float32_matmul_precision(overall)
        for switch, precision in zip(switches, before, strict=True):
            switch.fp32_precision = precision


@contextmanager
def lock_one_of(slots: list[str]) -> Iterator[int]:
    """Wait for a free slot and yield its index. The lock goes when its process dies."""
    folder = Path(tempfile.gettempdir(), f"seqreach-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    while True:
        for index, slot in enumerate(slots):
            lock = FileLock(folder / f"{slot}.lock")
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            try:
                yield index
            finally:
                lock.release()
            return
        time.sleep(0.5)


@contextmanager
def claim(wants_gpu: bool) -> Iterator[torch.device]:
    """The device of a workflow job: a GPU of its own if it was promised one."""
    device = _named(os.environ.get("SEQREACH_DEVICE") or ("cuda" if wants_gpu else "cpu"))
    if device.type == "cpu" or device.index is not None:
        _try_kernel(device)
        yield device
        return
    # Named by UUID, since each job may number the devices differently.
    count = torch.cuda.device_count()
    with _explaining_failure(device):
        slots = [str(torch.cuda.get_device_properties(index).uuid) for index in range(count)]
    with lock_one_of(slots) as free:
        device = torch.device("cuda", free)
        with _explaining_failure(device):
            torch.cuda.set_device(free)
        _try_kernel(device)
        yield device


def autocast(device: torch.device, precision: str) -> torch.autocast:
    return torch.autocast(device.type, AUTOCAST[precision], enabled=precision != "none")


def is_out_of_memory(error: BaseException) -> bool:
    said = any(words in str(error) for words in OUT_OF_MEMORY)
    return said or isinstance(error, torch.OutOfMemoryError)


def halve_after(error: RuntimeError, size: int, unit: str) -> int:
    """The batch size to go on with if `error` is a lack of memory. Any other error is raised."""
    if not is_out_of_memory(error):
        raise error
    if size == 1:
        raise SeqreachError(f"out of memory with a single {unit}: use a larger device") from error
    print(f"Out of memory with {size} {unit}s: halving the batch", file=sys.stderr)
    return (size + 1) // 2


def in_batches(
    compute: Callable[[slice], Result], count: int, size: int, unit: str
) -> Iterator[Result]:
    """`compute` on each batch of `count` rows. Batches are halved while memory runs out."""
    start = 0
    while start < count:
        try:
            result = compute(slice(start, start + size))
        except RuntimeError as error:
            size = halve_after(error, min(size, count - start), unit)
            continue
        start += size
        yield result


def default_batch_tokens(device: torch.device) -> int:
    return 16_384 if device.type == "cuda" else 512


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({kernels.processor_name()})"
