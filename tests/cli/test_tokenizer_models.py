"""SentencePiece-style BPE, Unigram and WordPiece. Expected values are from the references."""

import base64
import json
import random

import pytest
import tokenizer_shapes as shapes
from support import ROOT, hub_file, public_data, refused, run, tessera

CASES = {
    case["shape"]: case
    for case in map(json.loads, (ROOT / "tests/tokenize/shape_cases.jsonl").read_text().splitlines())
}
TEXTS = shapes.texts()


def rows(out):
    return [list(map(int, line.split())) for line in out.splitlines()]


def records(texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


@pytest.fixture
def options_of(tmp_path):
    """Writes a shape, with some parts replaced. sentencepiece never finds a special token in the text."""

    def write(name, **parts):
        path = tmp_path / name
        path.write_bytes(
            json.dumps(json.loads(shapes.SHAPES[name]) | parts).encode() if parts else shapes.SHAPES[name]
        )
        return ["-t", path] if name.endswith(".model") else ["-t", path, "--allow-special"]

    return write


@pytest.mark.parametrize("name", shapes.SHAPES)
def test_ids_and_text_are_the_references(name, options_of):
    options, case = options_of(name), CASES[name]
    assert rows(tessera("encode", *options, "--text", shapes.EXAMPLE)) == [case["example"]]
    out = tessera("encode", *options, "--jsonl", stdin=records(TEXTS))
    assert shapes.digest(rows(out)) == case["ids"]
    for threads, chunk in (1, 7), (3, 997):
        in_chunks = tessera(
            "encode", *options, "-j", threads, "--chunk-bytes", chunk, stdin=TEXTS[-1].encode()
        )
        assert rows(in_chunks) == rows(out)[-1:]
    for key, skip in ("text", []), ("text_without_special", ["--skip-special"]):
        if key in case:
            lines = tessera("decode", *options[:2], "--jsonl", *skip, stdin=out).splitlines()
            assert shapes.digest([json.loads(line)["text"] for line in lines]) == case[key]


@pytest.mark.parametrize("name", shapes.SHAPES)
def test_offsets_are_in_order_and_change_no_id(name, options_of):
    out = tessera("encode", *options_of(name), "--jsonl", "-f", "jsonl", "--offsets", stdin=records(TEXTS))
    documents = [json.loads(line) for line in out.splitlines()]
    assert shapes.digest([document["ids"] for document in documents]) == CASES[name]["ids"]
    for text, document in zip(TEXTS, documents, strict=True):
        offsets, size = document["offsets"], len(text.encode())
        assert len(offsets) == len(document["ids"])
        assert all(start <= end <= size for start, end in offsets)
        assert sorted(start for start, _ in offsets) == [start for start, _ in offsets]


@pytest.mark.parametrize(
    ("name", "covered"),
    [
        ("llama2", ["", "T", "he", " cat", "s", " ", "\\xc3", "\\xa4", "\\xc3", "\\xa4"]),
        ("t5", ["", "T", "he", " cat", "s", " ", "ää"]),
        ("bert-uncased", ["The", "cat", "s", "ä", "ä"]),
        ("bert-cased", ["The", "cat", "s", "ää"]),
    ],
)
def test_dump_shows_the_text_that_each_token_came_from(name, covered, options_of):
    text = "The cats ää".encode()
    tokens = map(json.loads, tessera("dump", *options_of(name), "-f", "jsonl", stdin=text).splitlines())
    assert [
        text[token["start"] : token["end"]].decode(errors="backslashreplace") for token in tokens
    ] == covered


@pytest.mark.parametrize(
    "name", ["llama2", "mistral", "gemma", "t5", "bert-cased", "llama2.model", "t5.model"]
)
def test_stage_one_and_its_bypass(name, options_of, tmp_path):
    (tmp_path / "labels").write_text("[IN\n]\n")
    plain = options_of(name)[:2]
    options, text = [*plain, "--labels", tmp_path / "labels"], "[IN the\tcats  ] cat"
    out = tessera("encode", *options, "--text", text)
    assert tessera("decode", *options, stdin=out) == b"[IN the cats ] cat"
    bypassed = tessera("encode", *options, "--skip-two-stage", "--text", text)
    assert bypassed == tessera("encode", *plain, "--text", text) != out


@pytest.mark.parametrize(("skip", "text"), [([], "<s> the"), (["--skip-special"], "the")])
def test_a_document_decodes_alike_when_a_batch_ends_after_its_bos(skip, text, options_of):
    bos, the = shapes.PIECES.index("<s>"), shapes.PIECES.index("▁the")
    for filler in range(32766, 32769):
        ids = f"{f'{the} ' * filler}\n{bos} {the}\n".encode()
        out = tessera("decode", *options_of("llama2")[:2], "--lines", *skip, stdin=ids)
        assert out.splitlines()[1].decode() == text


@pytest.mark.parametrize("command", ["encode", "count"])
def test_unknown_tokens_draw_one_warning_with_their_share(command, options_of):
    result = run(command, *options_of("bert-cased"), "--lines", stdin="the 🦉 cat cat\n".encode() * 3)
    assert result.returncode == 0 and result.stderr.count(b"warning") == 1
    assert b"3 of 12 tokens (25%) are <unk>" in result.stderr
    assert run(command, *options_of("bert-cased"), "--text", "the cat").stderr == b""


def test_a_normalized_token_takes_no_space_that_has_become_a_mark(options_of):
    options = options_of(
        "gemma",
        model=shapes.step("BPE", vocab={"a": 0, "▁": 1, "\n": 2, "\t": 3}, merges=[]),
        added_tokens=[shapes.added("<x>", "lstrip", "rstrip", "normalized")],
    )
    for text in "a <x> a", "a \n<x>\t a":
        assert rows(tessera("encode", *options, "--text", text)) == [[0, 1, 4, 1, 0]]


def test_unigram_keeps_special_text_ordinary(options_of):
    options, eos = options_of("t5"), shapes.WORDS.index("</s>")
    assert eos in rows(tessera("encode", *options, "--text", "a</s>"))[0]
    assert eos not in rows(tessera("encode", *options[:2], "--text", "a</s>"))[0]


def test_bytes_that_are_not_utf8_fall_back_and_return(options_of):
    options, text = options_of("llama2")[:2], b"the \xff\xe5\x8c cat"
    assert (
        tessera("decode", *options, stdin=tessera("encode", *options, "--invalid-utf8", "keep", stdin=text))
        == text
    )


@pytest.mark.parametrize(
    ("cause", "parts"),
    [
        ("[0-9]", {"normalizer": shapes.replace("[0-9]", "0", "Regex")}),
        ("damaged", {"normalizer": shapes.step("Precompiled", precompiled_charsmap="AAAB")}),
        ("replacement _", {"pre_tokenizer": shapes.step("Metaspace", replacement="_")}),
        (
            '"first"',
            {"pre_tokenizer": shapes.metaspace("first", True), "normalizer": shapes.step("StripAccents")},
        ),
        (
            "Prepend",
            {
                "pre_tokenizer": shapes.metaspace("first", True),
                "normalizer": shapes.step("Prepend", prepend="a"),
            },
        ),
        ("CTC", {"decoder": shapes.step("CTC")}),
        ("unk_id", {"model": shapes.unigram() | {"unk_id": None}}),
        ("unk_id", {"model": shapes.unigram() | {"unk_id": 999}}),
        ("256 byte tokens", {"model": shapes.unigram(byte_fallback=True)}),
        ("1024 bytes", {"model": shapes.unigram("a" * 1025)}),
        ("score", {"model": shapes.unigram() | {"vocab": [["<unk>", -1e300]]}}),
        ("ignore_merges", {"model": shapes.bpe(ignore_merges=True)}),
        ("<0x41>", {"model": shapes.bpe([("<0x41>", "a")])}),
    ],
)
def test_other_settings_are_refused_by_name(cause, parts, options_of):
    assert cause in refused("encode", *options_of("t5", **parts))


def test_a_damaged_charsmap_never_crashes(options_of):
    chooser = random.Random(1)
    for _ in range(10):
        damaged = shapes.CHARSMAP[:4] + bytes(
            byte and chooser.choice([byte, byte, 255, 1]) for byte in shapes.CHARSMAP[4:]
        )
        normalizer = shapes.step("Precompiled", precompiled_charsmap=base64.b64encode(damaged).decode())
        result = run("count", *options_of("t5", normalizer=normalizer), stdin=TEXTS[-1].encode())
        assert result.returncode == 0 or b"charsmap is damaged" in result.stderr


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("llama2-tokenizer.json", "Rain fell", [21431, 8379]),
        ("llama2.model", "Rain fell", [21431, 8379]),
        ("mistral-v3-tokenizer.json", "[INST]Go[/INST]Yes", [3, 8348, 4, 6381]),
    ],
)
def test_published_files(name, text, expected):
    assert rows(
        tessera("encode", "-t", public_data(f"tokenizers/{name}"), "--allow-special", "--text", text)
    ) == [expected]


def test_bert():
    bert = ["-t", hub_file("google-bert/bert-base-uncased", "tokenizer.json")]
    out = tessera("encode", *bert, "--bos", "--eos", "--text", "Héllo, world!")
    assert rows(out) == [[101, 7592, 1010, 2088, 999, 102]]
    assert tessera("decode", *bert, stdin=out) == b"[CLS] hello, world! [SEP]"
