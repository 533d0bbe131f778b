"""Lists of texts, NumPy arrays and PyTorch tensors, as the compiled module takes them."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from tessera._core import Error

Item = TypeVar("Item")
Path: TypeAlias = str | os.PathLike[str]
Array: TypeAlias = Any  # a NumPy array, a PyTorch tensor on the CPU, or whatever numpy.asarray takes


def items_of(name: str, items: Iterable[Item]) -> tuple[Item, ...]:
    """Iterating over one string or over a table would give characters or column names, with no complaint."""
    if isinstance(items, str | bytes):
        raise Error(f"{name}: is one {type(items).__name__}, not a list of them; put it in a list")
    if isinstance(items, Mapping) or hasattr(items, "columns"):
        raise Error(f"{name}: is a {type(items).__name__}, not a list; give one of its columns")
    try:
        iterator = iter(items)
    except TypeError:
        raise Error(f"{name}: is {type(items).__name__}, not a list; give a list") from None
    return tuple(iterator)


def view_of(name: str, value: Array) -> tuple[NDArray[Any], str]:
    """A NumPy view of `value`, and the engines' name for its type, as NumPy itself has no bf16."""
    torch = sys.modules.get("torch")  # Whoever has a tensor has imported it.
    is_bf16 = False
    try:
        if torch is not None and isinstance(value, torch.Tensor):
            if value.device.type != "cpu":
                hint = "load its values" if value.is_meta else "move it with .cpu()"
                raise Error(f"{name}: the tensor is on {value.device}, not on the CPU; {hint}")
            is_bf16 = value.dtype == torch.bfloat16
            value = value.detach().resolve_neg()
            value = (value.view(torch.int16) if is_bf16 else value).numpy()
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise Error(f"{name}: cannot be read as an array ({cause}); give a dense array of numbers") from error
    if type(value).__name__ == "MaskedArray":
        raise Error(f"{name}: the mask of a masked array would be lost; give a plain array")

    if array.dtype.type.__name__ == "bfloat16":  # from ml_dtypes, which JAX uses
        array, is_bf16 = array.view(np.int16), True
    kind, bits = array.dtype.kind, 8 * array.dtype.itemsize
    is_foreign = (
        array.dtype.isbuiltin == 2
    )  # as are ml_dtypes' float8 types, some of which claim the kind "f"
    if kind not in "fiub" or bits > 64 or is_foreign:
        raise Error(f"{name}: holds {array.dtype}, not plain numbers; give an array of integers or floats")
    # The engines step forward, by whole numbers in this machine's byte order.
    if not array.dtype.isnative or any(step < 0 or step % array.itemsize for step in array.strides):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return array, "bf16" if is_bf16 else "bool" if kind == "b" else f"{kind}{bits}"


def ids_of(name: str, value: Array) -> tuple[NDArray[Any], str]:
    """The same, for token ids."""
    array, element = view_of(name, value)
    if array.size == 0:  # An empty list has no type of its own.
        return np.empty(array.shape, np.int64), "i64"
    if element[0] not in "iu":
        raise Error(f"{name}: must be integers, not {element}; give the token ids")
    return array, element
