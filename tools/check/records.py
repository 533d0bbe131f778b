"""One corpus as `datasets` and pandas save it."""

# needs: datasets

import random
import subprocess
import tempfile
from pathlib import Path

import datasets
import references
from harness import TESSERA, require

BITS = ["the", " cat", " ", "\n", "\r\n", "\r", "\t", ",", ";", '"', "\\", "é", "日本", "🙂", "42"]


def save_every_way(texts: list[str], folder: Path) -> list[list[str | Path]]:
    """The arguments that read each copy."""
    dataset = datasets.Dataset.from_dict({"id": range(len(texts)), "text": texts})
    dataset.to_json(folder / "a.jsonl")
    dataset.to_csv(folder / "a.csv", lineterminator="\r\n")
    dataset.to_parquet(folder / "a.parquet", batch_size=100)
    datasets.DatasetDict(train=dataset, test=dataset.select([0])).save_to_disk(
        folder / "saved", num_shards={"train": 3, "test": 1}
    )
    datasets.load_from_disk(folder / "saved/train").map(lambda _: {"text": "a cache file"})

    frame = dataset.to_pandas()
    frame.to_csv(folder / "b.tsv", sep="\t", encoding="utf-8-sig", lineterminator="\r\n")
    frame.to_feather(folder / "b.feather", chunksize=100)
    frame.astype({"text": "category"}).to_parquet(folder / "b.parquet", compression="zstd")
    files = ["a.jsonl", "a.csv", "a.parquet", "b.tsv", "b.feather", "b.parquet", "saved/train"]
    arguments: list[list[str | Path]] = [[folder / name, "--field", "text"] for name in files]
    return [*arguments, [folder / "saved", "--glob", "train"]]


def encode(*arguments: str | Path) -> str:
    done = subprocess.run([TESSERA, "encode", *arguments], capture_output=True, text=True)
    require(done.returncode == 0 and not done.stderr, f"{arguments} is read without a word: {done.stderr}")
    return done.stdout


def main() -> None:
    datasets.disable_progress_bars()
    choose = random.Random(1)
    texts = ["".join(choose.choices(BITS, k=choose.choice([0, 1, 9, 600]))) for _ in range(1000)]
    with tempfile.TemporaryDirectory() as scratch:
        encoding = references.tiktoken_encoding(references.write_r50k(Path(scratch)))
        expected = "".join(" ".join(map(str, encoding.encode_ordinary(text))) + "\n" for text in texts)
        for arguments in save_every_way(texts, Path(scratch)):
            for threads in "1", "4":
                require(encode(*arguments, "-j", threads) == expected, f"{arguments} on {threads} threads")
            in_shards = "".join(encode(*arguments, "--shard", f"{index}/5") for index in range(5))
            require(in_shards == expected, f"{arguments} in shards")
            print(f"{Path(arguments[0]).relative_to(scratch)}: the same ids as tiktoken")


if __name__ == "__main__":
    main()
