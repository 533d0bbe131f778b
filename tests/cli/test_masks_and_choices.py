"""Views of fine-tuning masks, of multiple choice, and of what a terminal gets."""

import csv
import json

import numpy as np
import pytest
from plain_gpt2 import ids_of
from support import ROOT, on_terminal, pyarrow, tessera

RECORDS = [
    {"input_ids": [48, 25, 3363, 13], "labels": [-100, -100, 3363, 13]},
    {"labels": [-100, 995], "meta": {"labels": [1, 1]}, "input_ids": [15496, 995]},
    {"input_ids": [13], "labels": [5, 6]},
    {"input_ids": [13]},
    {"input_ids": [], "labels": []},
    {"input_ids": [11], "labels": [-100]},
]
TRAINED = [False, False, True, True, False, True, None, None, False]
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS).encode()


def rows_of(output):
    return [json.loads(line) for line in output.splitlines()]


def test_labels_in_each_view():
    rows = rows_of(tessera("dump", "--ids", "-f", "jsonl", stdin=JSONL))
    assert [row["id"] for row in rows] == [token for record in RECORDS for token in record["input_ids"]]
    assert [row.get("trained") for row in rows] == TRAINED
    assert rows_of(tessera("dump", "--ids", "-f", "jsonl", "--at", 1, stdin=JSONL))[1]["trained"] is True
    tsv = tessera("dump", "--ids", "-f", "tsv", stdin=JSONL).decode().splitlines()
    spelled = {True: "true", False: "false", None: ""}
    assert [row["trained"] for row in csv.DictReader(tsv, delimiter="\t")] == [
        spelled[flag] for flag in TRAINED
    ]
    line = tessera("dump", "--ids", "--color", "always", stdin=JSONL).splitlines()[2]
    assert line.startswith(b"\x1b[2mQ\x1b[0m\x1b[2m:\x1b[0m\x1b[38")


@pytest.mark.parametrize(("labels", "trained"), [("-100.0, 2", False), ("1, null", None), ('"a", "b"', None)])
def test_only_numbers_are_labels(labels, trained):
    record = f'{{"input_ids": [1, 2], "labels": [{labels}]}}'.encode()
    assert rows_of(tessera("dump", "--ids", "-f", "jsonl", stdin=record))[0].get("trained") is trained


def test_labels_of_a_record_longer_than_a_batch():
    labels = [-100 if i % 7 < 3 else 13 for i in range(70_000)]
    record = json.dumps({"input_ids": [13] * len(labels), "labels": labels}).encode()
    rows = tessera("dump", "--ids", "-f", "tsv", stdin=record).splitlines()[1:]
    assert [row.endswith(b"true") for row in rows] == [label != -100 for label in labels]


def test_labels_in_parquet(tmp_path):
    arrow = pyarrow()
    columns = {name: [record.get(name) for record in RECORDS] for name in ("input_ids", "labels")}
    arrow.parquet.write_table(arrow.table(columns), tmp_path / "a.parquet")
    rows = rows_of(tessera("dump", "--ids", "-f", "jsonl", tmp_path / "a.parquet"))
    assert [row.get("trained") for row in rows] == TRAINED


@pytest.mark.parametrize("sharded", [False, True])
def test_score_shows_the_prompt(tmp_path, sharded):
    ids = np.array([[48, 25, 3363, 0], [0, 0, 15496, 995]])
    mask = np.array([[1, 1, 1, 0], [0, 0, 1, 1]])
    labels = np.array([[-100, -100, 3363, -100], [-100, -100, -100, 995]])
    logits = np.zeros((2, 4, 50257), np.float32)
    np.savez(tmp_path / "a.npz", logits=logits, labels=labels, input_ids=ids, attention_mask=mask)
    command = ["score", "a.npz", "--shift"]
    if sharded:
        for shard in range(3):
            tessera(
                *command, "--debug-file", "rows.jsonl", "--shard", f"{shard}/3", "-o", shard, cwd=tmp_path
            )
        command = ["merge", 0, 1, 2]
    tessera(*command, "--debug-file", "rows.jsonl", cwd=tmp_path)
    rows = rows_of((tmp_path / "rows.jsonl").read_text())
    assert [
        (row["doc"], row["index"], row["text"], row["trained"], row["nll"] is not None) for row in rows
    ] == [
        (0, 0, "Q", False, False),
        (0, 1, ":", False, False),
        (0, 2, " Yes", True, True),
        (1, 2, "Hello", False, False),
        (1, 3, " world", True, True),
    ]


def test_each_choice_has_a_line(tmp_path):
    choices = ["cat", "the cat sat and sat", "sat the"]
    record = json.dumps({"context": "the", "choices": choices, "label": 1}).encode()
    options = [
        "--model",
        ROOT / "tests/release/0.1.0/files/model",
        "--jsonl",
        "--per-document",
        tmp_path / "a.jsonl",
    ]
    tessera("eval", *options, "--debug-file", tmp_path / "a.txt", stdin=record)
    picked = np.argmin(json.loads((tmp_path / "a.jsonl").read_text())["choice_nll"])
    assert picked != 1
    verdicts = {1: "right", picked: "picked"}
    expected = [f"choice {i} {verdicts.get(i, '')} {text}".split() for i, text in enumerate(choices)]
    assert [line.split() for line in (tmp_path / "a.txt").read_text().splitlines()[:4]] == [
        ["the"],
        *expected,
    ]


def test_compare_stacks_and_wraps_on_a_terminal(tmp_path):
    texts = {
        "sources": "Where did the boats go when the tide went out at noon, and when did they come back?",
        "predictions": "They went far out to sea with the tide, " * 3 + "and came back by night.",
        "targets": "They went far out to sea with the tide, " * 3 + "and came back by evening.",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(" ".join(map(str, ids_of(text))))
    shown = on_terminal("compare", *(f"--{name}={name}" for name in texts), columns=60, cwd=tmp_path)
    heading, *lines = shown.partition("\n\n")[0].splitlines()
    assert heading.startswith("0  mismatch") and 50 < max(map(len, lines)) <= 60
    assert " ".join(lines).split() == " ".join(f"{name[:-1]} {text}" for name, text in texts.items()).split()


def test_count_has_headings_only_on_a_terminal():
    assert on_terminal("count", "--text", "a b") == "tokens  documents  bytes\n     2          1      3\n"
    assert tessera("count", "--text", "a b") == b"2 1 3\n"
