"""Tessera reads the same rows from a folder as `datasets`, pyarrow, pandas and Dask, in their layouts."""

# needs: datasets pyarrow pandas dask[dataframe]

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

SCRATCH = tempfile.TemporaryDirectory()
os.environ.update(HF_HOME=SCRATCH.name, HF_HUB_CACHE=f"{SCRATCH.name}/hub", HF_HUB_OFFLINE="1")

import dask.dataframe as dd  # noqa: E402
import datasets  # noqa: E402
import pandas as pd  # noqa: E402
import pyarrow as pa  # noqa: E402
import pyarrow.csv  # noqa: E402
import pyarrow.dataset as ds  # noqa: E402
import pyarrow.parquet as pq  # noqa: E402
from harness import TESSERA, require  # noqa: E402

NUMBERS = count()

# From "Structure your repository" and "Manual configuration": the card's configs, and the data files.
SHARD = "-00000-of-00001.parquet"
REPOSITORIES: dict[str, tuple[str, list[str]]] = {
    "no splits": ("", ["b.jsonl", "a.jsonl.gz", "more/c.jsonl"]),
    "file names": ("", ["train.csv", "test.csv", "validation.csv"]),
    "other keywords": ("", ["my_training_set.json", "data/dev1.json", "val-2.json", "a eval.json"]),
    "several files": ("", ["a_train.jsonl", "train_1.jsonl", "train_0.jsonl", "test_0.jsonl"]),
    "no keywords after all": ("", ["testfile.jsonl", "pretrain.jsonl", "Train.jsonl"]),
    "folder names": ("", ["data/train/1.parquet", "data/train/test.parquet", "data/valid_1/0.parquet"]),
    "push_to_hub": ("", [f"data/train{SHARD}", f"data/test_sft{SHARD}", f"data/random{SHARD}"]),
    "Arrow": ("", ["train.arrow", "testing.arrow"]),
    "splits in the card": (
        """
- config_name: default
  data_files:
  - {split: train, path: [z.tsv, "data/*.tsv"]}
  - {split: holdout, path: "holdout/**"}""",
        ["z.tsv", "data/a.tsv", "data/b.tsv", "data/deep/no.tsv", "holdout/x/y.tsv", "test.tsv"],
    ),
    "configs": (
        """
- {config_name: main, data_files: main.jsonl, default: true}
- {config_name: more, data_files: [b.jsonl, a.jsonl]}
- {config_name: en, data_dir: en}
- {config_name: fr, data_dir: fr, data_files: [{split: test, path: "[a-c]?.jsonl"}]}""",
        ["main.jsonl", "a.jsonl", "b.jsonl", "en/train.jsonl", "en/test.jsonl", "fr/b1.jsonl", "fr/d1.jsonl"],
    ),
    "a sample of the default": (
        """
- {config_name: sample, data_files: [{split: train, path: "sample/*"}]}
- {config_name: default, data_files: [{split: train, path: "data/*/*"}]}""",
        ["data/1/a.parquet", "data/2/a.parquet", "sample/a.parquet"],
    ),
}


def frame(size: int = 3) -> pd.DataFrame:
    """Rows that no other has."""
    numbers = [next(NUMBERS) for _ in range(size)]
    texts = [f'row {n}, "é"\n\tand\\' for n in numbers]
    return pd.DataFrame({"text": texts, "lang": [("en", "fr")[n % 2] for n in numbers], "n": numbers})


def write(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = frame()
    if path.suffix == ".arrow":
        with pa.ipc.new_stream(str(path), (table := pa.Table.from_pandas(rows)).schema) as writer:
            writer.write_table(table)
    elif path.suffix == ".parquet":
        rows.to_parquet(path)
    elif path.suffix in (".csv", ".tsv"):
        rows.to_csv(path, sep="," if path.suffix == ".csv" else "\t", index=False)
    else:
        rows.to_json(path, orient="records", lines=path.suffix != ".json")


def tessera(*arguments: str | Path) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run([TESSERA, *arguments], capture_output=True)


def expect(texts: Iterable[str], *arguments: str | Path, in_order: bool = True) -> None:
    """The rows are compared after a round trip through ids, so it is the text that was tokenized."""
    ids = Path(SCRATCH.name, "rows.ids")
    done = tessera("encode", *arguments, "--force", "-o", ids)
    require(done.returncode == 0 and not done.stderr, f"{arguments} is read without a word: {done.stderr!r}")
    found = [json.loads(line)["text"] for line in tessera("decode", "--jsonl", ids).stdout.splitlines()]
    wanted = list(texts)
    is_same = found == wanted if in_order else sorted(found) == sorted(wanted)
    require(is_same and len(wanted) > 0, f"{arguments} gives {wanted}, not {found}")


def expect_splits(splits: Mapping[str, Any], *arguments: str | Path) -> None:
    for name, split in splits.items():
        expect(split["text"], *arguments, "--dataset-split", name)
    if len(splits) == 1:
        expect(*(split["text"] for split in splits.values()), *arguments)
        return
    done = tessera("count", *arguments)
    is_listed = all(f'"{name}"'.encode() in done.stderr for name in splits)
    require(done.returncode == 1 and is_listed, f"{arguments} lists its splits: {done.stderr!r}")


def repositories(root: Path) -> Iterator[str]:
    for number, (name, (configs, files)) in enumerate(REPOSITORIES.items()):
        folder = root / f"repository{number}"
        for file in files:
            write(folder / file)
        (folder / "README.md").write_text(
            f"---\nlicense: mit\n{configs and 'configs:'}{configs}\n---\nA card\n"
        )
        (folder / "LICENSE").write_text("MIT")
        options = ["--field", "text"] if files[0].endswith(".csv") else []
        expect_splits(datasets.load_dataset(str(folder)), folder, *options)
        for config in datasets.get_dataset_config_names(str(folder)) if configs else []:
            expect_splits(datasets.load_dataset(str(folder), config), folder, "--dataset-config", config)
        yield f"datasets, {name}"


def saved_and_cached(root: Path) -> Iterator[str]:
    splits = {name: datasets.Dataset.from_pandas(frame(7)) for name in ("train", "unsupervised")}
    datasets.DatasetDict(splits).save_to_disk(root / "saved", num_shards={"train": 3, "unsupervised": 1})
    datasets.load_from_disk(root / "saved").map(lambda _: {"text": "mapped"})
    expect_splits(datasets.load_from_disk(root / "saved"), root / "saved")
    expect(datasets.load_from_disk(root / "saved/train")["text"], root / "saved/train")
    yield "datasets, save_to_disk and then map"

    for split in "train", "extra":
        write(root / f"test-set/data/{split}{SHARD}")
    loaded = datasets.load_dataset(str(root / "test-set"), cache_dir=str(root / "cache"))
    loaded.map(lambda _: {"text": "mapped"})
    expect_splits(loaded, root / "cache/test-set")
    expect_splits(loaded, Path(loaded["train"].cache_files[0]["filename"]).parent)
    yield "datasets, its cache after a map"

    (wrapped := root / "wrapped").mkdir()
    (wrapped / "a.json").write_text(
        json.dumps({"version": "1", "data": frame().to_dict("records")}, indent=1)
    )
    expect_splits(datasets.load_dataset("json", data_dir=str(wrapped), field="data"), wrapped)
    yield "datasets, a list inside an object"


def with_pyarrow(root: Path) -> Iterator[str]:
    table = pa.Table.from_pandas(frame(24))
    for kind in "parquet", "ipc", "feather", "csv":
        for flavor in None, "hive":
            folder = root / f"{kind}-{flavor}"
            ds.write_dataset(
                table,
                folder,
                format=kind,
                partitioning=["lang"],
                partitioning_flavor=flavor,
                max_rows_per_file=1,
                max_rows_per_group=1,
            )
            lines = ds.CsvFileFormat(pa.csv.ParseOptions(newlines_in_values=True)) if kind == "csv" else kind
            texts = ds.dataset(folder, format=lines).to_table()["text"].to_pylist()
            expect(texts, folder, *(["--csv"] if kind == "csv" else []))
        yield f"pyarrow, write_dataset as {kind}"

    collected: list[Any] = []
    pq.write_to_dataset(table, folder := root / "with-metadata", metadata_collector=collected)
    pq.write_metadata(table.schema, folder / "_common_metadata")
    pq.write_metadata(table.schema, folder / "_metadata", metadata_collector=collected)
    expect(pq.read_table(folder)["text"].to_pylist(), folder)
    yield "pyarrow, with _metadata"


def with_pandas(root: Path) -> Iterator[str]:
    frame(12).to_parquet(root / "partitions", partition_cols=["lang", "n"])
    expect(pd.read_parquet(root / "partitions")["text"], root / "partitions")
    yield "pandas, partition_cols"

    writers: dict[str, Callable[[pd.DataFrame, Path], None]] = {
        "a.parquet.gzip": lambda rows, path: rows.to_parquet(path, compression="gzip"),
        "a.feather": lambda rows, path: rows.to_feather(path),
        "records.json": lambda rows, path: rows.to_json(path, orient="records", indent=2),
        "table.json": lambda rows, path: rows.to_json(path, orient="table"),
    }
    for name, writer in writers.items():
        (folder := root / f"only-{name}").mkdir()
        writer(rows := frame(), folder / name)
        expect(rows["text"], folder)
        yield f"pandas, {name}"


def with_dask(root: Path) -> Iterator[str]:
    """Dask puts part.10 after part.9, and pyarrow, `datasets` and Tessera before part.2."""
    rows = dd.from_pandas(frame(24), npartitions=12)
    layouts: dict[str, dict[str, Any]] = {
        "plain": {},
        "metadata": {"write_metadata_file": True},
        "partitions": {"partition_on": ["lang"]},
        "names": {"name_function": lambda i: f"data-{i}.parq"},
    }
    for name, options in layouts.items():
        rows.to_parquet(folder := root / f"dask-{name}", **options)
        expect(dd.read_parquet(folder).compute()["text"], folder, in_order=False)
        yield f"Dask, {name}"

    rows.to_json(root / "dask-json")
    expect(
        dd.read_json(root / "dask-json/*").compute()["text"], root / "dask-json", "--jsonl", in_order=False
    )
    rows.to_csv(root / "dask-csv")
    expect(dd.read_csv(root / "dask-csv/*").compute()["text"], root / "dask-csv", "--csv", in_order=False)
    yield "Dask, JSON and CSV"


def main() -> None:
    datasets.disable_progress_bars()
    with SCRATCH:
        for check in repositories, saved_and_cached, with_pyarrow, with_pandas, with_dask:
            for layout in check(Path(SCRATCH.name)):
                print(f"{layout}: the same rows")


if __name__ == "__main__":
    main()
