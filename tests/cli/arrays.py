"""Writes arrays in every form that `score` reads, and scores them plainly in float64."""

import json
import struct

import numpy as np

SAFETENSORS_TYPES = {"f": "F", "i": "I", "u": "U", "V": "BF"}


def stored(values, kind):
    """The values as f32, f16, f64 or bf16. NumPy keeps bf16 as two opaque bytes."""
    if kind != "bf16":
        return np.asarray(values).astype({"f16": "<f2", "f32": "<f4", "f64": "<f8"}[kind])
    bits = np.asarray(values, "<f4").view("<u4")
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("<u2").view("V2")


def exact(array):
    if array.dtype.kind == "V":
        array = (array.view("<u2").astype("<u4") << 16).view("<f4")
    return array.astype(np.float64)


def safetensors_bytes(header, data=b""):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def save_safetensors(path, **arrays):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, array in arrays.items():
        array = np.asarray(array)
        kind = array.dtype.kind
        dtype = "BOOL" if kind == "b" else f"{SAFETENSORS_TYPES[kind]}{8 * array.itemsize}"
        header[name] = {
            "dtype": dtype,
            "shape": array.shape,
            "data_offsets": [len(data), len(data) + array.nbytes],
        }
        data += array.tobytes()
    path.write_bytes(safetensors_bytes(header, data))
    return path


def as_options(folder, **arrays):
    """Saves each array as npy, and returns the options that name them."""
    options = []
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
        options += [f"--{name}", folder / f"{name}.npy"]
    return options


def log_sum_exp(logits):
    top = logits.max(-1, keepdims=True)
    return (top + np.log(np.exp(logits - top).sum(-1, keepdims=True)))[..., 0]


def plain_nll(logits, targets):
    return log_sum_exp(logits) - np.take_along_axis(logits, targets[..., None].astype(int), -1)[..., 0]
