"""`stats` and `vocab`, against a plain GPT-2 in Python."""

import csv
import json
import random

import numpy as np
import pytest
from plain_gpt2 import EOS, ids_of
from support import hub_file, refused, run, tessera

WORDS = ["the", "tide", "2024", "猫", "came", "back", "\n", "boats,"]


def stats(*args, **options):
    return json.loads(tessera("stats", "--json", *args, **options))["tokenizers"]


@pytest.fixture(scope="module")
def changed_gpt2(tmp_path_factory):
    """GPT-2 with "tide" as one more token, wherever it stands."""
    folder = tmp_path_factory.mktemp("changed")
    tokenizer = json.loads(hub_file("openai-community/gpt2", "tokenizer.json").read_text())
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    tokenizer["added_tokens"].append({"id": 50257, "content": "tide", **flags})
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def changed_ids(text):
    return [token for part in text.split("tide") for token in [50257, *ids_of(part)]][1:]


@pytest.mark.parametrize(("piped", "chunk"), [(False, 100_000), (False, 16), (True, 16)])
def test_every_field(tmp_path, changed_gpt2, piped, chunk):
    generator = random.Random(chunk)
    texts = [" ".join(generator.choices(WORDS, k=generator.choice([0, 1, 3, 9, 60]))) for _ in range(201)]
    data = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
    (tmp_path / "a.jsonl").write_bytes(data)
    options = [
        "--jsonl",
        "--over",
        9,
        "--eos-id",
        EOS,
        "--chunk-bytes",
        chunk,
        "-t",
        "gpt2",
        "-t",
        changed_gpt2,
        "-t",
        "gpt2",
    ]
    found = stats(*options, *([] if piped else [tmp_path / "a.jsonl"]), stdin=data)
    size = len("".join(texts).encode())
    for result, name, encode in zip(
        found, ["gpt2", changed_gpt2, "gpt2"], [ids_of, changed_ids, ids_of], strict=True
    ):
        documents = [[*encode(text), EOS] for text in texts]
        lengths = list(map(len, documents))
        assert result == {
            "name": str(name),
            "tokens": sum(lengths),
            "documents": 201,
            "bytes": size,
            "bytes_per_token": size / sum(lengths),
            "lossy": False,
            "lost_bytes": 0,
            "unknown_tokens": 0,
            "distinct_tokens": len(set().union(*documents)),
            **{f"length_p{p}": np.percentile(lengths, p, method="inverted_cdf") for p in (50, 90, 99)},
            "length_max": max(lengths),
            "documents_over": sum(length > 9 for length in lengths),
            "differing_documents": sum(encode(text) != ids_of(text) for text in texts),
        }


def test_a_lossy_tokenizer_gets_no_credit_for_what_it_drops():
    xlm = hub_file("FacebookAI/xlm-roberta-base", "tokenizer.json")
    options = ["-t", "gpt2", "-t", xlm, "--bos", "--eos", "--text", "the tide" + "\n" * 4 + "came in"]
    whole, lossy = stats(*options)
    assert (whole["lossy"], whole["lost_bytes"], lossy["lossy"], lossy["lost_bytes"]) == (False, 0, True, 3)
    assert lossy["bytes_per_token"] == len("the tide came in") / lossy["tokens"]
    assert [b"lossy", b"no", b"yes"] in [line.split() for line in tessera("stats", *options).splitlines()]
    (unknown,) = stats("-t", hub_file("google-t5/t5-small", "tokenizer.json"), "--text", "猫が好き")
    assert (unknown["lost_bytes"], unknown["bytes_per_token"]) == (12, 0)


@pytest.mark.parametrize("piped", [False, True])
def test_a_row_for_each_value_of_a_field(tmp_path, changed_gpt2, piped):
    generator = random.Random(0)
    values = ["en", "<b>\x1b", 7, None]
    records = [
        {
            "text": " ".join(generator.choices(WORDS, k=generator.randrange(30))),
            "lang": generator.choice(values),
        }
        for _ in range(100)
    ]
    (path := tmp_path / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    options = ["--jsonl", "--group-by", "lang", "--chunk-bytes", 200, "-t", "gpt2", "-t", changed_gpt2]
    found = stats(*options, *([] if piped else [path]), stdin=path.read_bytes())
    for result, encode in zip(found, [ids_of, changed_ids], strict=True):
        assert len(result["groups"]) == len(values)
        for group in result["groups"]:
            lengths = [len(encode(record["text"])) for record in records if record["lang"] == group["value"]]
            assert (group["tokens"], group["documents"]) == (sum(lengths), len(lengths))
            assert (group["length_max"], group["share"]) == (max(lengths), sum(lengths) / result["tokens"])
    tessera("stats", *options, path, "-o", tmp_path / "a.html")
    assert "<th>&#60;b&#62;" in (tmp_path / "a.html").read_text()
    assert b"\x1b" not in tessera("stats", *options, path)
    assert '"language"' in refused("stats", path, "--group-by", "language")
    (table := tmp_path / "a.csv").write_text("text,lang\ntide,en\n")
    error = refused("stats", table, "--group-by", "language")
    assert '"language"' in error and "--keep" not in error


def test_a_difference_deep_in_a_long_document(changed_gpt2):
    text = "the boats came back " * 30_000 + "with the tide today"
    table = tessera("stats", "-t", "gpt2", "-t", changed_gpt2, stdin=text.encode()).decode()
    assert "document 0, from token 120002" in table
    assert "␣back ␣with ␣the ␣tide ␣today" in table and "␣back ␣with ␣the ␣ tide ␣today" in table


def test_other_ids_are_shown_only_where_no_text_differs(tmp_path):
    for name, tokens in {"one": ["a", "b", "c"], "two": ["a", "c", "b", "cc"]}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "vocab.txt").write_text("\n".join(["[UNK]", "[CLS]", "[SEP]", "##c", *tokens]))
    options = ["--lines", "-t", tmp_path / "one", "-t", tmp_path / "two"]
    table = tessera("stats", *options, stdin=b"a\na b\n").decode()
    assert "document 1, from token 1: the same text, but id 5 becomes 6" in table
    table = tessera("stats", *options, stdin=b"a b\nb a cc\n").decode()
    assert [line.split() for line in table.split("\n\n")[1].splitlines()] == [
        ["document", "1,", "from", "token", "2"],
        ["one", "␣b", "␣a", "␣c", "c"],
        ["two", "␣b", "␣a", "␣cc"],
    ]
    assert stats(*options, stdin=b"a b\nb a cc\na\n")[1]["differing_documents"] == 2


def test_unknown_tokens():
    t5 = hub_file("google-t5/t5-small", "spiece.model")
    # sentencepiece gives 8774 3 2 296 for this text, and 2 is <unk>.
    (result,) = stats("-t", t5, "--text", "Hello 猫猫 world")
    assert (result["tokens"], result["unknown_tokens"]) == (4, 1)
    assert b"(25.0%) 1" in tessera("stats", "-t", t5, "--text", "Hello 猫猫 world")


def test_no_documents(tmp_path):
    for result in stats("--lines", "-t", "gpt2", "-t", "gpt2"):
        assert result["documents"] == 0
        assert result["bytes_per_token"] is result["length_p50"] is result["documents_over"] is None
    assert b"nan" not in tessera("stats", "--lines")


def test_a_warning_about_the_input_comes_once(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"caf\xe9")
    assert run("stats", "-t", "gpt2", "-t", "gpt2", tmp_path / "a.txt").stderr.count(b"tessera: warning") == 1
    assert "also an input" in refused("stats", tmp_path / "a.txt", "-o", tmp_path / "a.txt", code=2)


def test_tokenizers_can_come_from_a_config(tmp_path):
    (tmp_path / "c.toml").write_text('[stats]\ntokenizer = ["gpt2", "gpt2"]')
    assert len(stats("--config", tmp_path / "c.toml", "--text", "a")) == 2
    assert len(stats("--config", tmp_path / "c.toml", "--text", "a", "-t", "gpt2")) == 1


def vocab(*args):
    return [json.loads(line) for line in tessera("vocab", "-f", "jsonl", *args).splitlines()]


def test_vocab_by_id():
    assert vocab(995, EOS, 234) == [
        {"id": 995, "text": " world", "bytes": b" world".hex(), "special": False},
        {"id": EOS, "text": "<|endoftext|>", "bytes": b"<|endoftext|>".hex(), "special": True},
        {"id": 234, "text": "\\x8c", "bytes": "8c", "special": False},
    ]
    table = tessera("vocab", 995).decode()
    assert table == " id  special  bytes         text\n995  false    20776f726c64  ␣world\n"
    assert "50257" in refused("vocab", 50257)
    assert "--grep" in refused("vocab", "hello", code=2)


def test_the_whole_vocabulary_stays_text():
    rows = list(csv.DictReader(tessera("vocab", "-f", "tsv").decode().split("\n"), delimiter="\t"))
    assert [int(row["id"]) for row in rows] == list(range(50257))
    assert not any(row["text"][0] in "=+-@" for row in rows)
    assert (
        b"".join(bytes.fromhex(rows[token]["bytes"]) for token in ids_of("Hello 猫")) == "Hello 猫".encode()
    )


def test_vocab_by_text():
    assert {row["text"] for row in vocab("--grep", "(?i)^ ?hello$")} == {"hello", "Hello", " hello", " Hello"}
    assert [row["id"] for row in vocab(995, 15496, "--grep", "^ ")] == [995]
    assert [row["id"] for row in vocab("--grep", "^\n$")] == [198]
    assert vocab("--grep", "no such token") == []
    assert "--grep" in refused("vocab", "--grep", "(", code=2)
