"""`dump` as table, TSV and JSONL, and the same views with scores."""

import csv
import io
import json
import random
import re
import subprocess
import unicodedata

import numpy as np
import pytest
from support import TESSERA, refused, run, tessera

HOSTILE = (
    '</script><img src=x onerror="alert(1)"> \x1b[31mred\x07\x9b\n'
    + '=SUM(A1)\n+1\n-2\n@a\t"q"\r\n\u202eabc\u2028\\'
)
ACTS_ON_DISPLAY = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
MIXED = "Cafe\u0301 猫が好き مرحبا שלום 👩‍🔬🙂 नमस्ते\tif (x) {\n  y++;\u00a0}"


def records(*args, **options):
    return [json.loads(line) for line in tessera("dump", "-f", "jsonl", *args, **options).splitlines()]


def read_tsv(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline=""), delimiter="\t"))


def random_document(seed):
    generator = random.Random(seed)
    atoms = [c.encode() for c in MIXED + HOSTILE] + [b" the", b"\xe3\x81", b"\xed\xa0\x80", b"\xf0\x9f"]
    return b"".join(
        generator.randbytes(2) if generator.random() < 0.2 else generator.choice(atoms) for _ in range(3000)
    ).replace("Ġ".encode(), b"")


def test_fields():
    # Ids from tiktoken.
    assert [tuple(row.values()) for row in records("--text", "Hello world猫")] == [
        (0, 0, 15496, 0, 5, "Hello", "48656c6c6f", None),
        (0, 1, 995, 5, 11, " world", "20776f726c64", None),
        (0, 2, 163, 11, 12, "\\xe7", "e7", "猫"),
        (0, 3, 234, 12, 13, "\\x8c", "8c", "猫"),
        (0, 4, 104, 13, 14, "\\xab", "ab", "猫"),
    ]
    assert tessera("dump", "-f", "tsv", "--text", "") == b"doc\tindex\tid\tstart\tend\ttext\tbytes\tpart_of\n"


@pytest.mark.parametrize("seed", range(4))
def test_rows_tile_any_bytes(seed):
    data = random_document(seed)
    rows = records("--binary", "--chunk-bytes", 500, stdin=data)
    assert b"".join(bytes.fromhex(row["bytes"]) for row in rows) == data
    assert [row["start"] for row in rows] + [len(data)] == [0] + [row["end"] for row in rows]
    assert [row["index"] for row in rows] == list(range(len(rows)))
    for row in rows:
        assert data[row["start"] : row["end"]].hex() == row["bytes"]
        assert row["text"] == bytes.fromhex(row["bytes"]).decode(errors="backslashreplace")
    for view in ("table", "tsv", "jsonl", "html"):
        shown = tessera("dump", "--binary", "-f", view, stdin=data).decode()
        assert "Ġ" not in shown and "\ufffd" not in shown


@pytest.mark.parametrize("view", ["table", "tsv", "jsonl"])
def test_threads_chunks_and_token_files_change_nothing(view, tmp_path):
    text = tmp_path / "in.txt"
    text.write_text((MIXED + "\n") * 1500)  # more than one batch of a token file
    expected = tessera("dump", "-f", view, "-j", 1, text)
    assert tessera("dump", "-f", view, "-j", 3, "--chunk-bytes", 333, text) == expected
    for name in ("t.ids", "t.bin", "t.npy"):
        tessera("encode", text, "-o", tmp_path / name)
        assert tessera("dump", "-f", view, "--ids", tmp_path / name) == expected


def test_text_stays_text():
    rows = records("--text", HOSTILE)
    for view in ("table", "tsv", "jsonl"):
        assert not ACTS_ON_DISPLAY.search(tessera("dump", "-f", view, "--text", HOSTILE).decode())
    data = tessera("dump", "-f", "tsv", "--text", HOSTILE)
    cells = read_tsv(data)
    assert data.count(b"\n") == len(rows) + 1
    assert [cell["bytes"] for cell in cells] == [row["bytes"] for row in rows]
    assert {"'=", "'+", "'-", "'@", '"', "\\t", "\\n", "\\r", "\\u001b"} <= {cell["text"] for cell in cells}
    assert not any(cell["text"].startswith(tuple("=+-@")) for cell in cells)


def columns_of(text):
    zero = ("Mn", "Me", "Cf")
    return sum(
        0 if unicodedata.category(c) in zero else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text
    )


def test_table_is_aligned_under_its_text():
    vocabulary_has_wide_tokens = "の中 é\u0301 ال" + MIXED
    lines = tessera("dump", "--text", vocabulary_has_wide_tokens, "--eos").decode().splitlines()
    assert lines[0].startswith(vocabulary_has_wide_tokens[:14])
    noted = 0
    for line in lines:
        if line.startswith("doc "):
            part_of = line.index("part_of")
        elif match := re.fullmatch(r"((?: +\d+){5}  \S+ +\S+ +)\S+", line):
            assert columns_of(match[1]) == part_of, line
            noted += 1
    assert noted > 20
    table = "\n".join(lines)
    assert all(shown in table for shown in ("␣", "\\t", "\\n", "\\u00a0", "\\u200d", "◌\u0301", "(special)"))
    assert "ال\u200e" in table  # closes the right-to-left run


def test_colour_only_when_asked():
    plain = tessera("dump", "--text", "one two three")
    coloured = tessera("dump", "--text", "one two three", "--color", "always")
    assert re.sub(rb"\x1b\[[\d;]*m", b"", coloured) == plain != coloured
    first, second, third = re.findall(rb"\x1b\[([\d;]+)m[^\x1b]+\x1b\[0m", coloured.splitlines()[0])
    assert first == third != second


def test_limit_and_docs():
    lines = "a b\n\n猫\nc d e\n".encode()

    def places(*args):
        return [(row["doc"], row["index"]) for row in records("--lines", *args, stdin=lines)]

    assert places("--docs", "1-2") == [(2, 0), (2, 1), (2, 2)]
    assert places("--docs", "3-", "--limit", 2) == [(3, 0), (3, 1)]
    assert places("--docs", "0") == [(0, 0), (0, 1)]
    assert places("--limit", 0) == []
    assert records("--text", "猫", "--limit", 1)[0]["part_of"] == "猫"
    assert [row["id"] for row in records("--ids", "--docs", "1-1", stdin=b"1 2\n3 4\n5\n")] == [3, 4]
    assert b"has 4 documents" in run("dump", "--lines", "--docs", "4-9", stdin=lines).stderr
    for wrong in ("3-1", "x", "-2", "1-2-3", "1--", ""):
        assert "--docs" in refused("dump", f"--docs={wrong}", "--text", "a", code=2)


@pytest.mark.parametrize("rest", ["--limit 3", "| head -n 3", "--lines --docs 1-2"])
def test_endless_input_is_answered(rest):
    done = subprocess.run(
        f"yes 'some words' | '{TESSERA}' dump {rest}", shell=True, capture_output=True, timeout=60
    )
    assert done.returncode == 0 and b"some words" in done.stdout and not done.stderr


def test_offsets_with_stage_one(tmp_path):
    labels = tmp_path / "labels.txt"
    labels.write_text("[IN:A\n]\n")
    rows = records("--labels", labels, "--text", "[IN:A   Paris ]", "--bos")
    assert [(row["text"], row["end"]) for row in rows] == [
        ("<|endoftext|>", 0),
        ("[IN:A", 5),
        (" Paris", 13),
        ("]", 15),
    ]
    decoded = b"Paris [IN:A Paris ]"
    rows = records("--labels", labels, "--ids", stdin=b"6342 50257 6342 50258")
    assert [decoded[row["start"] : row["end"]] for row in rows] == [b"Paris", b"[IN:A", b" Paris", b"]"]


def test_failures_leave_no_file(tmp_path):
    out = tmp_path / "out.tsv"
    assert "three" in refused("dump", "--ids", "-o", out, stdin=b"1 2 three")
    assert "missing.txt" in refused("dump", tmp_path / "missing.txt", "-o", out)
    assert not out.exists()
    assert "space" in refused("dump", "--text", "a", "-o", "/dev/full")
    out.write_text("kept")
    assert "also an input" in refused("dump", out, "-o", out, code=2)
    assert out.read_text() == "kept"


def test_scores_in_each_view(tmp_path):
    logits = np.random.default_rng(0).normal(size=(4, 50257)).astype(np.float32)
    logits[:, 1] = 9  # the best guess is a quote
    logits[3, 995] = -np.inf
    np.save(tmp_path / "logits.npy", logits)
    np.save(tmp_path / "targets.npy", [15496, -100, 1, 995])
    for name in ("d.jsonl", "d.tsv", "d.txt"):
        arrays = ("--logits", tmp_path / "logits.npy", "--targets", tmp_path / "targets.npy")
        tessera("score", *arrays, "--top-k", 2, "--debug-file", tmp_path / name)

    rows = [json.loads(line) for line in (tmp_path / "d.jsonl").read_text().splitlines()]
    logprobs = logits - np.log(np.exp(logits.astype(np.float64)).sum(axis=1, keepdims=True))
    assert [(row["index"], row["text"]) for row in rows] == [(0, "Hello"), (2, '"'), (3, " world")]
    assert [row["nll"] for row in rows[:2]] == pytest.approx([-logprobs[0, 15496], -logprobs[2, 1]], abs=1e-4)
    assert rows[1]["rank"] == 1 and rows[2]["nll"] == "inf"
    assert rows[0]["top"][0] == {"id": 1, "text": '"', "logprob": pytest.approx(logprobs[0, 1], abs=1e-4)}
    cells = read_tsv((tmp_path / "d.tsv").read_bytes())
    assert [(float(c["nll"]), json.loads(c["top"])) for c in cells] == [
        (float(r["nll"]), r["top"]) for r in rows
    ]
    table = (tmp_path / "d.txt").read_text()
    assert f"{-logprobs[0, 15496]:.3f}" in table and f'" {np.exp(logprobs[0, 1]):.0%}' in table
