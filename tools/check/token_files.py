"""Loads Tessera's token files with the trainers' own readers.

With --large it adds a Megatron pair of over 4 GiB, in $TMPDIR.
"""

# needs: datasets

import importlib
import json
import os
import subprocess
import sys
import tempfile
import types
from pathlib import Path
from typing import Any

import numpy as np
import torch
from references import package_apart

TEXTS = ["", "Hello world", "", "", "up\n\ndown", ""]
EOS = 50256
DOCUMENTS = [[], [15496, 995], [], [], [929, 198, 198, 2902], []]  # as tiktoken gives them
ENCODE = [os.environ["TESSERA"], "encode", "--eos"]


def import_indexed_dataset() -> Any:
    """Megatron's own module, without its package's __init__ and its logging, which need a GPU's libraries."""
    site = package_apart("megatron-core", "--no-deps")
    sys.path.insert(0, str(site))
    package = sys.modules["megatron.core"] = types.ModuleType("megatron.core")
    package.__path__ = [str(site / "megatron" / "core")]
    utilities = sys.modules["megatron.core.utils"] = types.ModuleType("megatron.core.utils")
    vars(utilities)["log_single_rank"] = lambda *_: None
    return importlib.import_module("megatron.core.datasets.indexed_dataset")


def check(what: str, holds: bool) -> None:
    print("ok    " if holds else "WRONG ", what)
    if not holds:
        sys.exit(1)


def encode(output: Path, *options: str) -> Path:
    records = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS)
    subprocess.run([*ENCODE, "--jsonl", "-o", output, *options], input=records.encode(), check=True)
    return output


def check_flat_formats(folder: Path) -> None:
    flat = [token for document in DOCUMENTS for token in [*document, EOS]]
    check("numpy.load", np.load(encode(folder / "a.npy")).tolist() == flat)
    mapped = np.memmap(encode(folder / "a.bin"), dtype=np.uint16, mode="r")
    check("numpy.memmap, as nanoGPT", np.array_equal(mapped, flat))


def check_megatron(folder: Path, megatron: Any, dtype: str, numpy_type: type) -> None:
    ours = str(encode(folder / "ours", "-f", "megatron", "--dtype", dtype))
    sequences = [[*document, EOS] for document in DOCUMENTS if document]
    for mmap in True, False:
        dataset = megatron.IndexedDataset(ours, mmap=mmap)
        check(
            f"IndexedDataset, {dtype}, mmap={mmap}, with empty documents first, in the middle and last",
            [dataset[i].tolist() for i in range(len(dataset))] == sequences
            and dataset.document_indices.tolist() == [0, 0, 1, 1, 1, 2, 2],
        )

    builder = megatron.IndexedDatasetBuilder(str(folder / "theirs.bin"), dtype=numpy_type)
    for document in DOCUMENTS:
        tokens = [*document, EOS] if document else []
        builder.add_document(torch.tensor(tokens), [len(tokens)] if tokens else [])
    builder.finalize(str(folder / "theirs.idx"))
    same = all(
        Path(ours + end).read_bytes() == (folder / f"theirs{end}").read_bytes() for end in (".bin", ".idx")
    )
    check(f"IndexedDatasetBuilder, {dtype}, writes the same bytes", same)


def check_packed(folder: Path, megatron: Any) -> None:
    datasets = importlib.import_module("datasets")
    documents = [[*document, EOS] for document in DOCUMENTS]

    def load(path: Path) -> Any:
        return datasets.Dataset.from_parquet(str(path), cache_dir=str(folder / "cache"))

    def pack(name: str, *options: str) -> Path:
        subprocess.run(
            [ENCODE[0], "pack", source, "-q", "--shuffle", *options, "-o", folder / name], check=True
        )
        return folder / name

    source = encode(folder / "source.parquet", "--keep", "text")
    check("datasets, with a kept field", load(source).to_dict() == {"input_ids": documents, "text": TEXTS})
    shuffled = load(pack("packed.parquet")).to_dict()["input_ids"]
    check("datasets, shuffled", shuffled != documents and sorted(shuffled) == sorted(documents))
    dataset = megatron.IndexedDataset(str(pack("packed", "-f", "megatron")))
    check("IndexedDataset, shuffled", [dataset[i].tolist() for i in range(len(dataset))] == shuffled)
    flat = [token for document in shuffled for token in document]
    check("numpy.load, rows", np.load(pack("rows.npy", "--length", "5")).tolist() == [flat[:5], flat[5:10]])


def check_past_4_gib(folder: Path, megatron: Any) -> None:
    prefix, lines, words = str(folder / "large"), 1100, 1_000_000
    command = [*ENCODE, "--lines", "-f", "megatron", "--dtype", "u32", "-o", prefix]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
        assert encoder.stdin is not None
        encoder.stdin.writelines([b" a" * words + b"\n"] * lines + [b"Hello world\n"])
    dataset = megatron.IndexedDataset(prefix)
    offset = int(dataset.index[lines][0])
    check(
        f"IndexedDataset reads the sequence at byte {offset:,}",
        offset == 4 * lines * (words + 1) > 2**32 and dataset[lines].tolist() == [15496, 995, EOS],
    )


def main() -> None:
    megatron = import_indexed_dataset()
    with tempfile.TemporaryDirectory() as scratch:
        check_flat_formats(Path(scratch))
        check_megatron(Path(scratch), megatron, "u16", np.uint16)
        check_megatron(Path(scratch), megatron, "u32", np.int32)
        check_packed(Path(scratch), megatron)
        if "--large" in sys.argv:
            check_past_4_gib(Path(scratch), megatron)


if __name__ == "__main__":
    main()
