"""--per-document and --keep: where each document came from, in one run and through shards."""

import itertools
import json

import pytest
from documents import random_texts, warning_of
from plain_gpt2 import ids_of
from sharded import shards
from support import refused, tessera
from tiny_model import TinyModel

TEXTS = random_texts(120)
BAD = 40


def rows_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def corpus(tmp_path):
    """Records with a blank line after each, of which one is bad, and the rows that they should get."""
    path = tmp_path / "a.jsonl"
    records = [
        {"id": i, "meta": {"tags": ["é", i]}, "text": None if i == BAD else t} for i, t in enumerate(TEXTS)
    ]
    path.write_text("".join(json.dumps(record) + "\n\n" for record in records))
    rows = [
        {"tokens": len(ids_of(text)) + 1, "bytes": len(text.encode()), "path": str(path), "line": 2 * i + 1}
        | {"id": i, "meta.tags": ["é", i]}
        for i, text in enumerate(TEXTS)
        if i != BAD
    ]
    options = (path, "--eos", "--bad-records", "skip", "--keep", "id,meta.tags")
    return options, [{"doc": i, **row} for i, row in enumerate(rows)]


def with_starts(rows):
    starts = itertools.accumulate((row["tokens"] for row in rows), initial=0)
    return [{**row, "start": start} for row, start in zip(rows, starts, strict=False)]


@pytest.mark.parametrize("command", ["count", "encode"])
def test_rows_of_one_run_and_of_shards(tmp_path, corpus, command):
    options, expected = corpus
    expected = with_starts(expected) if command == "encode" else expected
    rows = ("--per-document", tmp_path / "rows.jsonl")
    tessera(command, *options, *rows, "--chunk-bytes", 99, "-o", tmp_path / "one")
    assert rows_in(tmp_path / "rows.jsonl") == expected
    (tmp_path / "rows.jsonl").unlink()

    parts = shards(command, 4, tmp_path / "parts", *options, *rows)
    assert not (tmp_path / "rows.jsonl").exists()
    tessera("merge", *parts, *rows, "-o", tmp_path / "merged")
    assert rows_in(tmp_path / "rows.jsonl") == expected
    assert (tmp_path / "merged").read_bytes() == (tmp_path / "one").read_bytes()


@pytest.mark.parametrize("command", ["count", "encode"])
def test_merge_needs_shards_that_made_rows(tmp_path, corpus, command):
    parts = shards(command, 2, tmp_path / "parts", *corpus[0][:-2])
    assert "give the shards" in refused("merge", *parts, "--per-document", tmp_path / "rows.jsonl", code=2)


def test_nothing_shares_the_stream_of_the_tokens(tmp_path, corpus):
    parts = shards("encode", 2, tmp_path / "parts", *corpus[0], "--per-document", "rows.jsonl")
    for command in ["encode", "-f", "bin"], ["pack"], ["merge", *parts]:
        for name in "-", "/dev/stdout":
            assert "cannot share" in refused(*command, "--per-document", name, code=2)
    assert "cannot share" in refused("pack", "--holdout", 0.5, "--holdout-output", "-", code=2)
    assert "name it .jsonl" in refused("merge", *parts, "--per-document", tmp_path / "rows.csv", code=2)


def test_damaged_rows_of_a_part_are_refused(tmp_path, corpus):
    parts = shards("encode", 2, tmp_path / "parts", *corpus[0], "--per-document", "rows.jsonl")
    damaged = tmp_path / "parts/part-00001.documents"
    damaged.write_text(damaged.read_text().replace('"id":9', '"id":8'))
    assert "part-00001.documents: changed" in refused("merge", *parts)


def test_long_plain_documents(tmp_path):
    (tmp_path / "a.txt").write_text("one\ntwo " * 500 + "<s>\n<s>last")
    tessera(
        "encode",
        tmp_path / "a.txt",
        "--separator",
        "<s>",
        "--chunk-bytes",
        64,
        "--per-document",
        tmp_path / "r.jsonl",
    )
    found = [(row["line"], row["bytes"], row["start"]) for row in rows_in(tmp_path / "r.jsonl")]
    first = len(ids_of("one\ntwo " * 500))
    assert found == [(1, 4000, 0), (501, 1, first), (502, 4, first + 1)]


def test_rows_are_strict_json_on_one_line(tmp_path):
    path = tmp_path / 'a"\u202e.json'
    path.write_bytes(b'[{"text": "a",\n"k": {\n"x": [NaN, 1e3],\n"y": "\\ud800\xff"}},\n{"text": "b"}]')
    rows = tessera("count", path, "--keep", "k", "--per-document", "-", "-o", tmp_path / "out").decode()
    assert "\u202e" not in rows
    found = [(row["path"], row["line"], row["k"]) for row in map(json.loads, rows.splitlines())]
    assert found == [(str(path), 1, {"x": [None, 1000], "y": "\ufffd\ufffd"}), (str(path), 5, None)]


def test_names_that_cannot_be_kept(tmp_path):
    command = ("encode", "--jsonl", "--per-document", tmp_path / "rows.jsonl", "--keep")
    for names in "path", "id,start", "id,id", "a,,b":
        assert "--keep" in refused(*command, names, code=2)
    assert "add --per-document" in refused("count", "--keep", "id", code=2)
    assert '"ID"' in warning_of(*command, "id,ID", stdin=b'{"id": 1, "text": "a"}')


def test_eval_says_which_line_each_row_is(tmp_path):
    model = TinyModel(tmp_path, vocab_size=50304, n_embd=8, n_positions=8)
    path = tmp_path / "a.jsonl"
    path.write_text(json.dumps({"id": "A", "text": "a b " * 20}) + '\nbad\n{"id": "C", "text": "c"}\n')
    options = ("--model", model.folder, "-t", "gpt2", path, "--bad-records", "skip", "--keep", "id")
    tessera("eval", *options, "--per-document", tmp_path / "one.jsonl")
    found = [(row["doc"], row["path"], row["line"], row["id"]) for row in rows_in(tmp_path / "one.jsonl")]
    assert found == [(0, str(path), 1, "A"), (1, str(path), 3, "C")]
    tessera(
        "merge", *shards("eval", 3, tmp_path / "parts", *options), "--per-document", tmp_path / "all.jsonl"
    )
    assert rows_in(tmp_path / "all.jsonl") == rows_in(tmp_path / "one.jsonl")
    assert "perplexity" in refused("eval", *options, "--keep", "perplexity", "--per-document", "-", code=2)
