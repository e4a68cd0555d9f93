"""A device that computes on the CPU, under CUDA's rules on mixing devices.

Installing it cannot be undone, so it belongs in a process of its own.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode

from mnobench.errors import NotApplicable

DEVICE = "pretend"
_aten = torch.ops.aten
_INDEXING = (_aten.index, _aten.index_put, _aten.index_put_, _aten._index_put_impl_)
_COPYING = (_aten.copy_, _aten._to_copy, _aten._copy_from, _aten._foreach_copy_)
_PRODUCTS = (_aten.mm, _aten.bmm, _aten.addmm, _aten.mv)
_READING = (_aten._local_scalar_dense, _aten.equal, _aten.nonzero)
_LISTS = (list, tuple)

_counts: Counter[str] = Counter()


@contextmanager
def pretending() -> Iterator[Counter[str]]:
    """Enable the device. Yields counts of its "operations", and of "reads" that stall a GPU."""
    _install()
    _counts.clear()
    with _Mode():
        yield _counts


class _Remote(Tensor):
    host: Tensor
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, host: Tensor) -> "_Remote":
        made: Any = Tensor._make_wrapper_subclass(
            cls,
            host.shape,
            host.stride(),
            host.storage_offset(),
            dtype=host.dtype,
            device=torch.device(DEVICE, 0),
        )
        made.host = host
        return made

    def __repr__(self) -> str:  # type: ignore[override]
        return f"{self.host!r} on the device"

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.detach().clone().requires_grad_(self.requires_grad)

    def __reduce_ex__(self, protocol: Any) -> Any:  # in a form that `weights_only` can load
        rebuild = torch._utils._rebuild_device_tensor_from_cpu_tensor
        return rebuild, (self.host.detach(), self.dtype, DEVICE, False)

    def tolist(self) -> Any:
        return self.cpu().tolist()

    def numpy(self, *, force: bool = False) -> Any:
        if not force:
            raise TypeError("a tensor on a GPU cannot become a NumPy array; call .cpu() first")
        return self.host.numpy(force=True)

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        return _dispatch(func, *args, **kwargs or {})


_Remote.__module__ = "torch"  # opt_einsum picks its backend by this


class _Mode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and the compiler takes a second to import

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _dispatch(func, *args, **kwargs or {})


def _flat(values: Iterable[Any]) -> list[Any]:
    """An operation's arguments nest one list deep, so torch's slow pytrees are not needed."""
    return [v for value in values for v in (value if isinstance(value, _LISTS) else (value,))]


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, _LISTS):
        return type(value)([_mapped(function, each) for each in value])
    return function(value)


def _refusal(func: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str | None:
    """Why CUDA would not run an operation that involves the device."""
    op, leaves = func.overloadpacket, _flat((*args, *kwargs.values()))
    local = [t for t in leaves if isinstance(t, Tensor) and not isinstance(t, _Remote)]
    if op in _INDEXING:  # indices on the CPU may pick from the device, but not the reverse
        if not isinstance(args[0], _Remote):
            return "a tensor on the CPU is indexed with, or given, one on the GPU"
        if op is not _aten.index and not isinstance(args[2], _Remote) and args[2].numel() > 1:
            return "values on the CPU are put into a tensor on the GPU"
    elif op not in _COPYING:
        written = func._schema.is_mutable and any(t is args[0] for t in local)
        if written or any(t.ndim for t in local):
            return "one tensor is on the GPU and another on the CPU"
    if any(isinstance(leaf, torch.Generator) for leaf in leaves):
        return "a generator on the CPU draws for the GPU"
    if op is _aten.linalg_lstsq and kwargs.get("driver") not in (None, "gels"):
        return "CUDA has only the driver gels"
    if op in _PRODUCTS and not (args[1].is_floating_point() or args[1].is_complex()):
        return "CUDA has no products of integer matrices"
    return None


def _dispatch(func: Any, /, *args: Any, **kwargs: Any) -> Any:
    tensors = [t for t in _flat((*args, *kwargs.values())) if isinstance(t, Tensor)]
    remote = [t for t in tensors if isinstance(t, _Remote)]
    target = kwargs.get("device")
    arrives = target is not None and torch.device(target).type == DEVICE
    if not (remote or arrives):
        return func(*args, **kwargs)
    op, leaves = func.overloadpacket, target is not None and not arrives
    if reason := _refusal(func, args, kwargs):
        raise RuntimeError(f"on a GPU, {op.__name__} would fail: {reason}")
    _counts["operations"] += 1
    _counts["reads"] += leaves or op in _READING
    if op is _aten._copy_from:
        func, args, kwargs = _aten.copy_.default, (args[1], args[0]), {}
    if op is _aten.copy_ and len(remote) == 2 and len({t.host.data_ptr() for t in remote}) == 1:
        return args[0]  # matmul(out=) cannot see that two wrappers share their memory
    if arrives:
        kwargs["device"] = torch.device("cpu")
    result = _on_host(func, _mapped(_host, args), {k: _mapped(_host, v) for k, v in kwargs.items()})
    if leaves:
        return result
    given = {id(_host(t)): t for t in tensors} if func._schema.is_mutable else {}
    return _mapped(partial(_wrapped, given), result)


def _host(value: Any) -> Any:
    return value.host if isinstance(value, _Remote) else value


def _on_host(func: Any, args: Any, kwargs: Any) -> Any:
    core: Any = torch._C
    with (
        core._DisableTorchDispatch(),
        core._SetExcludeDispatchKeyGuard(core.DispatchKey.Conjugate, False),
        core._SetExcludeDispatchKeyGuard(core.DispatchKey.Negative, False),
    ):
        result = func(*args, **kwargs)
        lazy = func.overloadpacket in (_aten._conj, _aten._neg_view)
        return result.resolve_conj().resolve_neg() if lazy else result


def _wrapped(given: Mapping[int, Tensor], value: Any) -> Any:
    """Put a result on the device. An in-place operation returns the tensor that it was given."""
    if not isinstance(value, Tensor):
        return value
    if (owner := given.get(id(value))) is None:
        return _Remote(value)
    if (owner.shape, owner.stride()) != (value.shape, value.stride()):
        resized = _Remote(value)
        with torch._C._DisableTorchDispatch(), torch.no_grad():
            owner.data = resized
    return owner


@cache
def _install() -> object:
    """Register the device with torch. The cache keeps the returned library alive, as it must be."""
    set_up = getattr(backend_registration, "_setup_privateuseone_for_python_backend", None)
    if set_up is None:
        raise NotApplicable(f"torch {torch.__version__} cannot pretend to have a GPU")
    set_up(DEVICE)
    torch.__future__.set_swap_module_params_on_conversion(False)
    library = torch.library.Library("aten", "IMPL")  # torch.tensor(device=) goes round any mode
    for op in (_aten.empty.memory_format, _aten.empty_strided.default, _aten._copy_from.default):
        library.impl(op, partial(_dispatch, op), "PrivateUse1")

    # The device has no sparse layout, so dense tensors stand in.
    make, multiply = torch.sparse_coo_tensor, torch.sparse.mm

    def sparse(indices: Any, values: Any, *args: Any, **keys: Any) -> Tensor:
        there = [isinstance(part, _Remote) for part in (indices, values)]
        if not any(there):
            return make(indices, values, *args, **keys)
        if not all(there):
            raise RuntimeError("on a GPU, a sparse tensor needs its indices and values both there")
        keys.pop("device", None)
        return make(indices.cpu(), values.cpu(), *args, **keys).to_dense().to(DEVICE)

    vars(torch)["sparse_coo_tensor"] = sparse
    vars(torch.sparse)["mm"] = lambda a, b: multiply(a, b) if a.is_sparse else a @ b
    return library
