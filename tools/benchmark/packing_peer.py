"""TRL's best-fit packing, from Parquet to Parquet: packing_peer.py INPUT OUTPUT LENGTH CACHE

Prints the rows, the seconds of `pack_dataset` alone, and then the seconds of the whole job without imports.
"""

import sys
import time

import datasets
import trl

source, output, length, cache = sys.argv[1:]
pack_dataset = trl.pack_dataset  # imported on first use
datasets.disable_progress_bars()
start = time.perf_counter()
documents = datasets.load_dataset("parquet", data_files=source, cache_dir=cache)["train"]
loaded = time.perf_counter()
rows = pack_dataset(documents, int(length), strategy="bfd")
packed = time.perf_counter()
rows.to_parquet(output)
print(len(rows), packed - loaded)
print(time.perf_counter() - start)
