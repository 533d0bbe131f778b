"""A peer as a whole process: tokenizer_peers.py PEER hello|encode|count|batch TOKENIZER INPUT OUTPUT THREADS

Prints the seconds of the peer's own call, and for `count` and `batch` the tokens first.
Each peer imports only what it needs.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def timed(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    start = time.perf_counter()
    result = function(*args, **options)
    print(time.perf_counter() - start)
    return result


def count(function: Callable[[], Any], size: Callable[[Any], int]) -> None:
    start = time.perf_counter()
    result = function()
    seconds = time.perf_counter() - start
    print(size(result), seconds, sep="\n")


def documents(path: Path) -> list[str]:
    import json

    with path.open("rb") as lines:
        return [json.loads(line)["text"] for line in lines]


def save(rows: Any, tokenizer: Path, output: str) -> None:
    import numpy

    narrow = "cl100k" not in tokenizer.name and "o200k" not in tokenizer.name
    with open(output, "wb") as out:
        for row in rows:
            # In slices that stay in the cache, which is quicker than narrowing the whole array.
            for start in range(0, len(row), 1 << 18):
                out.write(numpy.asarray(row[start : start + (1 << 18)], "<u2" if narrow else "<u4").data)


def run_tessera(job: str, tokenizer: Path, source: str, output: str, threads: int) -> None:
    import tessera

    encoder, texts = tessera.Tokenizer(tokenizer, allow_special=True), documents(Path(source))
    count(lambda: encoder.encode_batch(texts, threads=threads), lambda batch: len(batch.ids))


def run_gigatoken(job: str, tokenizer: Path, source: str, output: str, threads: int) -> None:
    import gigatoken

    loaders = {
        ".tiktoken": gigatoken.Tokenizer.from_tiktoken,
        ".model": gigatoken.Tokenizer.from_sentencepiece,
    }
    encoder = loaders.get(tokenizer.suffix, gigatoken.Tokenizer)(tokenizer)
    if job == "hello":
        return print(*encoder.encode(source))
    if job == "batch":
        texts = documents(Path(source))
        return count(lambda: encoder.encode_batch(texts), lambda rows: len(rows.layout.content.data))
    kinds = {".jsonl": gigatoken.JsonlFileSource, ".parquet": gigatoken.ParquetFileSource}
    files = kinds.get(Path(source).suffix, gigatoken.TextFileSource)([source])
    if job == "count":
        return count(lambda: encoder.encode_files(files), lambda rows: len(rows.layout.content.data))
    save([timed(encoder.encode_files, files).layout.content.data], tokenizer, output)


def run_tiktoken(job: str, tokenizer: Path, source: str, output: str, threads: int) -> None:
    import references

    encoding = references.tiktoken_encoding(tokenizer)
    if job == "hello":
        return print(*encoding.encode_ordinary(source))
    batch = timed(encoding.encode_ordinary_batch, documents(Path(source)), num_threads=threads)
    save(batch, tokenizer, output)


def run_tokenizers(job: str, tokenizer: Path, source: str, output: str, threads: int) -> None:
    import tokenizers

    encoder = tokenizers.Tokenizer.from_file(str(tokenizer))
    if job == "hello":
        return print(*encoder.encode(source).ids)
    batch = timed(encoder.encode_batch_fast, documents(Path(source)), add_special_tokens=False)
    save((encoding.ids for encoding in batch), tokenizer, output)


def run_tokenizers_1(job: str, tokenizer: Path, source: str, output: str, threads: int) -> None:
    import tokenizers

    encoder, texts = tokenizers.Tokenizer.from_file(str(tokenizer)).compile(), documents(Path(source))
    count(lambda: encoder.encode_batch(texts, add_special_tokens=False), lambda rows: sum(map(len, rows)))


def run_fastokens(job: str, tokenizer: Path, source: str, output: str, threads: int) -> None:
    import fastokens
    import numpy

    encoder = fastokens.Tokenizer.from_file(str(tokenizer))
    ids, _ = timed(encoder.encode_batch_flat, documents(Path(source)), split_special_tokens=True)
    save([numpy.frombuffer(ids, "<u4")], tokenizer, output)


def run_snaptokens(job: str, tokenizer: Path, source: str, output: str, threads: int) -> None:
    import snaptokens

    encoder = snaptokens.Tokenizer.from_file(str(tokenizer))
    if job == "hello":
        return print(*encoder.encode(source).ids)
    texts = documents(Path(source))
    count(lambda: encoder.encode_batch_flat(texts), lambda flat: len(flat[0]) // 4)


if __name__ == "__main__":
    peer, job, tokenizer, source, output, threads = sys.argv[1:]
    peers = {
        "tessera": run_tessera,
        "gigatoken": run_gigatoken,
        "tiktoken": run_tiktoken,
        "tokenizers": run_tokenizers,
        "tokenizers 1.0": run_tokenizers_1,
        "fastokens": run_fastokens,
        "snaptokens": run_snaptokens,
    }
    peers[peer](job, Path(tokenizer), source, output, int(threads))
