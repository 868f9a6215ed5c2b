"""A stand-in for a GPU: `python second_device.py SCRIPT ARGUMENTS` runs a script with it.

Its tensors compute on the CPU but claim the device `standin`, and refuse what CUDA refuses. torch
cannot forget a device, so this needs a process of its own.
"""

import runpy
import sys
from pathlib import Path

import torch
from torch.utils import _pytree, backend_registration
from torch.utils._python_dispatch import TorchDispatchMode

from seqreach.lm import devices, seeds


class Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]


backend_registration._setup_privateuseone_for_python_backend("standin", Backend())
DEVICE, aten = torch.device("standin", 0), torch.ops.aten
COPYING = {aten.copy_, aten._to_copy}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
GENERATORS = {}  # those of the device, by their address


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda = True  # so that it takes a GPU's branches

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device=DEVICE, **layout
        )
        tensor.on_cpu = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        return compute(operation, arguments, options or {})

    def tolist(self):
        return self.cpu().tolist()

    def __format__(self, spec):
        return format(self.cpu(), spec)


class Dispatching(TorchDispatchMode):
    """Also sees the operations that make a tensor from none."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        return compute(operation, arguments, options or {})


def compute(operation, arguments, options):
    tensors = [x for x in _pytree.tree_leaves((arguments, options)) if isinstance(x, torch.Tensor)]
    has_inputs_here = any(isinstance(tensor, OnDevice) for tensor in tensors)
    is_here = options["device"].type == DEVICE.type if options.get("device") else has_inputs_here
    if has_inputs_here:
        refuse_mixing(operation.overloadpacket, arguments, tensors)
    if (generator := options.get("generator")) and (generator._cdata in GENERATORS) != is_here:
        raise RuntimeError(f"{operation} got a generator of another device")
    if not (is_here or has_inputs_here):
        return operation(*arguments, **options)
    plain, named = _pytree.tree_map_only(OnDevice, lambda x: x.on_cpu, (arguments, options))
    result = operation(*plain, **named | ({"device": "cpu"} if options.get("device") else {}))
    if operation.overloadpacket.__name__.endswith("_") and result is not None:
        if isinstance(arguments[0], OnDevice) and torch.Tag.inplace_view in operation.tags:
            with torch._C._DisableTorchDispatch():  # its shape has changed
                torch._C.TensorBase.as_strided_(arguments[0], result.shape, result.stride())
        return arguments[0]
    return _pytree.tree_map_only(torch.Tensor, OnDevice, result) if is_here else result


def refuse_mixing(operation, arguments, tensors):
    """CUDA lets in copies, single numbers, and indices from the CPU."""
    if operation in COPYING:
        return
    if operation in INDEXING and isinstance(arguments[0], OnDevice):
        tensors = [tensor for tensor in arguments[2:] if isinstance(tensor, torch.Tensor)]
    if any(tensor.ndim and not isinstance(tensor, OnDevice) for tensor in tensors):
        raise RuntimeError(f"{operation} got tensors of two devices")


# torch.tensor goes past both the class and the mode, straight to these.
kernels = torch.library.Library("aten", "IMPL", "PrivateUse1")
kernels.impl(
    "empty_strided",
    lambda size, stride, dtype=None, **_: OnDevice(torch.empty_strided(size, stride, dtype=dtype)),
)
kernels.impl("_copy_from", lambda source, target, *_: (target.on_cpu.copy_(source), target)[1])
no_autocast = torch.library.Library("_", "IMPL")
no_autocast.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")


def generator(*key, device="cpu", on_cpu=seeds.generator):
    made = on_cpu(*key)
    if torch.device(device).type == DEVICE.type:
        GENERATORS[made._cdata] = made
    return made


def named(name, real=devices._named):
    return DEVICE if name == DEVICE.type else real(name)


def describe(device, real=devices.describe):
    return DEVICE.type if device.type == DEVICE.type else real(device)


if __name__ == "__main__":
    seeds.generator, devices._named, devices.describe = generator, named, describe
    sys.argv.pop(0)
    sys.path.insert(0, str(Path(sys.argv[0]).parent))
    with Dispatching(), torch.autograd.set_multithreading_enabled(False):
        runpy.run_path(sys.argv[0], run_name="__main__")
