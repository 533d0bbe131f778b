#!/usr/bin/python3
"""Writes a small dataset as the Hub lays one out, with a card and Parquet shards: make_shards.py FOLDER"""

import importlib
import os
import sys
from pathlib import Path

SHARDS, ROWS = 3, 200


def main(folder: Path) -> None:
    # The pyarrow that tools/setup has fetched for the build. It needs no NumPy, and refuses an old one.
    sys.path.append(str(Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "tessera", "arrow")))
    sys.modules["numpy"] = None  # type: ignore[assignment]
    arrow, parquet = map(importlib.import_module, ("pyarrow", "pyarrow.parquet"))

    (folder / "data").mkdir(parents=True, exist_ok=True)
    (folder / "README.md").write_text("# The harbour log\n")
    for shard in range(SHARDS):
        ids = [f"log-{shard * ROWS + row}" for row in range(ROWS)]
        texts = [
            f"Entry {name}:" + " A boat came back with the tide." * (1 + i % 5) for i, name in enumerate(ids)
        ]
        path = folder / "data" / f"train-{shard:05}-of-{SHARDS:05}.parquet"
        parquet.write_table(arrow.table({"id": ids, "text": texts}), path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
