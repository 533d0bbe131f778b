"""`grep`, against Python's `re` on text whose tokens a plain GPT-2 in Python gives."""

import bisect
import itertools
import json
import random
import re

import numpy as np
import pytest
from plain_gpt2 import ids_of
from support import hub_file, refused, run, seeds, tessera

WORDS = ["the", "The", " tide", " TIDE", " ", "\n", "\n\n", "猫", "É", "é", "2024", "aa", ".", " boats,"]
PATTERNS = [
    "the tide",
    "a",
    "aaa",
    "猫",
    "é",
    r"\d+",
    r"^\w+",
    r"\s+",
    "e$",
    "[^e]+",
    r"\bthe\b",
    "^$",
    "e t|.2",
]


def write_ids(path, documents):
    path.write_text("".join(json.dumps({"ids": ids}) + "\n" for ids in documents))
    return path


def matches(*args, **options):
    result = run("grep", "--json", *args, **options)
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == (0 if rows else 1)
    assert all(not rows and b"names no tokenizer" in line for line in result.stderr.splitlines())
    return rows


def token_sizes():
    rows = map(json.loads, tessera("vocab", "-f", "jsonl").splitlines())
    return [len(row["bytes"]) // 2 for row in rows]


def expected(pattern, flags, texts, documents, sizes):
    first = 0
    for doc, (text, ids) in enumerate(zip(texts, documents, strict=True)):
        ends = list(itertools.accumulate(sizes[id] for id in ids))
        start = 0
        for line in text.split("\n"):
            for match in re.finditer(pattern, line, flags):
                at = start + len(line[: match.start()].encode())
                token = max(min(bisect.bisect_right(ends, at), len(ids) - 1), 0)
                before, after = line[: match.start()][-40:], line[match.end() :][:40]
                yield {
                    "doc": doc,
                    "position": first + token,
                    "text": match[0],
                    "before": before,
                    "after": after,
                }
            start += len(line.encode()) + 1
        first += len(ids)


@pytest.mark.parametrize("seed", seeds(4))
def test_each_match_is_found_once_wherever_batches_end(tmp_path, seed):
    generator = random.Random(seed)
    texts = ["".join(generator.choices(WORDS, k=generator.choice([0, 1, 5, 80]))) for _ in range(30)]
    # Words are tokenized apart, so a match is not always made of its usual tokens.
    documents = [[id for part in re.findall(".{1,7}", text, re.S) for id in ids_of(part)] for text in texts]
    path, sizes = write_ids(tmp_path / "a.jsonl", documents), token_sizes()
    for pattern in PATTERNS:
        ignores_case = generator.random() < 0.5
        options = ["--batch-tokens", generator.choice([1, 2, 7, 50, 10000]), *["-i"] * ignores_case]
        wanted = list(expected(pattern, re.I * ignores_case, texts, documents, sizes))
        assert matches(pattern, path, *options) == [{"path": str(path), **row} for row in wanted], pattern
        assert int(run("grep", "-c", pattern, path, *options).stdout) == len(wanted)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_ids(tmp_path / "a.jsonl", [ids_of("one cat, a.c"), ids_of("two cats\x1b[2J\nand a cat")])
    write_ids(tmp_path / "b.jsonl", [ids_of("no dog"), ids_of("The cat")])


def test_matches_in_their_context(files):
    assert tessera("grep", "cat", "a.jsonl").decode().splitlines() == [
        "0:1:one cat, a.c",
        r"1:7:two cats\u001b[2J",
        "1:15:and a cat",
    ]
    assert (
        tessera("grep", "-m", 1, "cat", "a.jsonl", "b.jsonl")
        == b"a.jsonl:0:1:one cat, a.c\nb.jsonl:1:3:The cat\n"
    )


def test_counts(files):
    assert tessera("grep", "-c", "cat", "a.jsonl", "b.jsonl") == b"a.jsonl:3\nb.jsonl:1\n"
    assert json.loads(tessera("grep", "-c", "--json", "-m", 2, "cat", "a.jsonl", "b.jsonl")) == {
        "matches": 3,
        "files": [{"path": "a.jsonl", "matches": 2}, {"path": "b.jsonl", "matches": 1}],
    }
    assert tessera("grep", "-c", ".c", "a.jsonl") == b"4\n"
    assert tessera("grep", "-cF", ".c", "a.jsonl") == b"1\n"


def test_a_position_leads_dump_to_the_match(files):
    (row,) = matches("cats", "a.jsonl")
    shown = tessera("dump", "--ids", "a.jsonl", "--at", row["position"], "--limit", 1, "-f", "jsonl")
    assert json.loads(shown)["text"] == " cats"


@pytest.mark.parametrize("file_tokens", [1, 3, 10])
@pytest.mark.parametrize("batch_tokens", [2, 1000])
def test_a_match_is_placed_in_the_numbered_file_that_holds_its_first_token(
    tmp_path, file_tokens, batch_tokens
):
    texts = ["a cat and a dog\nand one more cat", "no", "the cat", "it is not a cat at all, this cat"]
    records = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
    tessera(
        "encode", "--jsonl", "--eos", "--file-tokens", file_tokens, "-o", tmp_path / "a.npy", stdin=records
    )
    files = sorted(tmp_path.glob("a_*.npy"))
    places = [
        (str(file), int(at)) for file in files for at in np.flatnonzero(np.load(file) == ids_of(" cat")[0])
    ]
    options = ["cat", *files, "--batch-tokens", batch_tokens]
    assert [(row["path"], row["position"]) for row in matches(*options)] == places
    counts = json.loads(tessera("grep", "-c", "--json", *options))["files"]
    assert [file["path"] for file in counts for _ in range(file["matches"])] == [path for path, _ in places]


def test_exit_codes(files):
    assert matches("bird", "a.jsonl") == []
    assert "missing.bin" in refused("grep", "cat", "missing.bin", code=2)
    assert "does not compile" in refused("grep", "(", "a.jsonl", code=2)
    assert "PATTERN" in refused("grep", code=2)
    for pattern in "a\nb", r"a\nb":
        assert "newline" in refused("grep", pattern, "a.jsonl", code=2)
    assert len(matches(r"two[^\n]*", "a.jsonl")) == 1


def test_bytes_that_are_no_text_are_searched_past(tmp_path):
    np.array([*ids_of("猫")[:1], *ids_of(" cat")], np.uint16).tofile(tmp_path / "a.bin")
    for pattern in "cat", r"c\w+":
        (row,) = matches("-i", pattern, tmp_path / "a.bin")
        assert (row["position"], row["text"]) == (1, "cat")


def test_the_manifest_names_the_tokenizer_and_the_documents(tmp_path):
    tokenizer, path = hub_file("google-t5/t5-small", "tokenizer.json"), tmp_path / "a.bin"
    tessera("encode", "-t", tokenizer, "--lines", "--eos", "-o", path, stdin=b"the tide\nthe boats\n")
    assert [(row["doc"], row["text"]) for row in matches(r"^the \w", path)] == [(0, "the t"), (1, "the b")]


def test_no_match_under_an_assumed_tokenizer_gets_a_warning(tmp_path):
    bare = write_ids(tmp_path / "bare.jsonl", [ids_of("a cat")])
    tessera("encode", "--text", "a cat", "-o", tmp_path / "known.bin")
    result = run("grep", "dog", bare)
    assert result.returncode == 1 and b"warning: " in result.stderr and b"with -t" in result.stderr
    for words in ("cat", bare), ("dog", bare, "-t", "gpt2"), ("dog", tmp_path / "known.bin"):
        assert run("grep", *words).stderr == b""
