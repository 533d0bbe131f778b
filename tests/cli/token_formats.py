"""Token files of every format, as NumPy and struct make them."""

import io
import json
import struct

import numpy as np
from support import pyarrow


def npy(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


def megatron(documents, dtype="<u2"):
    """The pair of files for documents that are lists of sequences."""
    sequences = [sequence for document in documents for sequence in document]
    lengths = np.array([len(sequence) for sequence in sequences], "<i4")
    starts = (np.cumsum(lengths) - lengths).astype("<i8") * np.dtype(dtype).itemsize
    counts = np.cumsum([0] + [len(document) for document in documents]).astype("<i8")
    head = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, {"<u2": 8, "<i4": 4}[dtype], len(lengths), len(counts))
    data = np.array([i for sequence in sequences for i in sequence], dtype).tobytes()
    return {".bin": data, ".idx": head + lengths.tobytes() + starts.tobytes() + counts.tobytes()}


def expected_files(name, documents, wide=False):
    """Contents by what follows the path given to -o."""
    flat = np.array([i for ids in documents for i in ids], "<u4" if wide else "<u2")
    if name == "megatron":
        return megatron([[ids] if ids else [] for ids in documents], "<i4" if wide else "<u2")
    llmc = struct.pack("<3i1012x", *((20240801, 7) if wide else (20240520, 1)), len(flat))
    records = (json.dumps({"ids": ids}, separators=(",", ":")) for ids in documents)
    contents = {
        "ids": "".join(" ".join(map(str, ids)) + "\n" for ids in documents).encode(),
        "jsonl": "".join(record + "\n" for record in records).encode(),
        "bin": flat.tobytes(),
        "npy": npy(flat),
        "llmc": llmc + flat.tobytes(),
    }
    return {"": contents[name]}


def contents(folder):
    """Of every file but the manifests."""
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.match("*.manifest.json")}


FORMATS = ["ids", "jsonl", "bin", "npy", "llmc", "megatron"]  # whose bytes are defined
ALL_FORMATS = [*FORMATS, "parquet"]


def save(path, name, documents, wide=False):
    """Writes a token file, and returns the path that names it."""
    if name == "parquet":
        arrow = pyarrow()
        column = arrow.array(documents, arrow.list_(arrow.int64() if wide else arrow.int32()))
        arrow.parquet.write_table(arrow.table({"input_ids": column}), path, row_group_size=7)
        return path
    if name == "bin":
        path = path.with_suffix(".bin")
    for end, data in expected_files(name, documents, wide).items():
        path.with_name(path.name + end).write_bytes(data)
    return path


def load(path, name, wide=False):
    """The documents of a token file. Where the format does not record them, each ends with GPT-2's EOS."""
    if name == "parquet":
        return pyarrow().parquet.ParquetFile(path).read()["input_ids"].to_pylist()
    if name in ("ids", "jsonl"):
        lines = path.read_text().splitlines()
        return [
            json.loads(line)["ids"] if name == "jsonl" else list(map(int, line.split())) for line in lines
        ]
    data = (path.with_name(path.name + ".bin") if name == "megatron" else path).read_bytes()
    dtype = "<u4" if wide else "<u2"
    ids = np.load(path) if name == "npy" else np.frombuffer(data[1024 * (name == "llmc") :], dtype)
    if name == "megatron":
        index = path.with_name(path.name + ".idx").read_bytes()
        ends = np.cumsum(np.frombuffer(index, "<i4", struct.unpack_from("<Q", index, 18)[0], 34))
    else:
        ends = np.flatnonzero(ids == 50256) + 1
    *documents, rest = (part.tolist() for part in np.split(ids, ends))
    return documents + [rest] * bool(rest)
