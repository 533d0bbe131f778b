"""Conversations, Arrow columns and token files, against ids that Python writes down itself."""

import os
import pickle

import numpy as np
import pytest
import support
from package import refusal, tessera
from plain_gpt2 import EOS, ids_of
from test_conversations import chat, expected, write, write_tokenizer

pytestmark = pytest.mark.filterwarnings("ignore:the input holds")  # the special token in CHATS

GPT2 = tessera.Tokenizer()
TEXTS = ["The tide went out at noon, and came back.", "", "Café 🌊", "twelve bytes", "Hello world " * 9] * 3
IDS = [[*ids_of(text), EOS] for text in TEXTS]
CHATS = [chat("Hi", "Hello <|end|>"), chat("a", "b", "Café", "🌊")]


@pytest.fixture
def tokenizer(tmp_path):
    return tessera.Tokenizer(write_tokenizer(tmp_path / "tokenizer"))


def rows_of(documents):
    return [
        {"input_ids": ids.tolist(), "labels": documents.labels(i).tolist()} for i, ids in enumerate(documents)
    ]


def test_chats(tokenizer):
    batch = tokenizer.encode_chats(
        [CHATS[0], {"messages": np.array(CHATS[1]), "text": "no", "image": object()}]
    )
    assert rows_of(batch) == [expected(messages) for messages in CHATS]
    assert batch.trained.tolist() == [label != -100 for each in CHATS for label in expected(each)["labels"]]
    assert rows_of(tokenizer.encode_chats(CHATS[1:], train_on="last")) == [
        expected(CHATS[1], lambda i, _: i == 3)
    ]
    assert rows_of(tokenizer.encode_chats(iter(CHATS * 2000), threads=3))[-3:] == rows_of(batch)[
        1:
    ] + rows_of(batch)
    assert len(tokenizer.encode_chats([])) == 0
    assert GPT2.encode_batch(["Hello"]).trained is None


def test_the_templates_options(tmp_path, monkeypatch):
    monkeypatch.chdir(write_tokenizer(tmp_path / "tokenizer").parent)
    tokenizer = tessera.Tokenizer("tokenizer")
    monkeypatch.chdir("/")
    (tmp_path / "t.jinja").write_text("{{ x is false }}{% for m in messages %}{{ m.content }}{% endfor %}")
    options = {"chat_template": tmp_path / "t.jinja", "template_arg": {"x": False}, "train_on": "all"}
    assert bytes(tokenizer.encode_chats([chat("a", "b")], **options).labels(0).tolist()) == b"Trueab"
    assert rows_of(tokenizer.encode_chats(CHATS[:1])) == [expected(CHATS[0])]


def test_mistakes_in_chats(tokenizer):
    assert "put the conversation in a list" in refusal(tokenizer.encode_chats, CHATS[0])
    assert "conversations[1]: is str" in refusal(tokenizer.encode_chats, [CHATS[0], "Hello"])
    assert "conversations[0]: JSON has no bytes" in refusal(tokenizer.encode_chats, [chat(b"Hi")])
    assert refusal(tokenizer.encode_chats, [*CHATS * 2000, [{"content": "Hi"}]]).startswith(
        "conversations[4000]: "
    )
    assert "a model with chat_template" in refusal(GPT2.encode_chats, CHATS)


@pytest.mark.parametrize("kind", ["string", "large_string", "string_view"])
def test_arrow_columns(kind):
    pyarrow = support.pyarrow()
    array = pyarrow.array([None, *TEXTS], getattr(pyarrow, kind)())
    chunked = pyarrow.chunked_array([array[1:3], array[3:3], array[3:]])
    for column, texts in [
        (array[1:], TEXTS),
        (array[10:13], TEXTS[9:12]),
        (chunked, TEXTS),
        (chunked[:0], []),
    ]:
        assert GPT2._core.encode_column(column, {}) is not None
        assert [ids.tolist() for ids in GPT2.encode_batch(column)] == [ids_of(text) for text in texts]
    assert "texts[15]: is null" in refusal(GPT2.encode_batch, pyarrow.chunked_array([array[1:], array]))


def test_other_arrow_data(tokenizer):
    pyarrow = support.pyarrow()
    assert GPT2.encode_batch(pyarrow.array(TEXTS).dictionary_encode())[2].tolist() == ids_of(TEXTS[2])
    assert "texts[0]: is int" in refusal(GPT2.encode_batch, pyarrow.array([1]))
    table = pyarrow.table({"messages": CHATS})
    assert "give one of its columns" in refusal(GPT2.encode_batch, table)
    for conversations in (table, table["messages"]):
        assert rows_of(tokenizer.encode_chats(conversations)) == [expected(messages) for messages in CHATS]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.bin", []),
        ("a.npy", ["--dtype", "u32"]),
        ("a.npy", ["--dtype", "i64"]),
        ("a.bin", ["-f", "llmc"]),
        ("a", ["-f", "megatron"]),
        ("a.bin", ["--file-tokens", 7]),
        ("a.jsonl", []),
        ("a.ids", []),
        ("a.parquet", []),
    ],
)
def test_token_files(tmp_path, monkeypatch, name, options):
    if name.endswith(".parquet"):
        support.pyarrow()
    monkeypatch.chdir(tmp_path)
    support.tessera(
        "encode", write(tmp_path / "in.jsonl", [{"text": t} for t in TEXTS]), "--eos", "-o", name, *options
    )
    documents = [ids for ids in IDS if len(ids) > 1] if "megatron" in options else IDS
    file = tessera.TokenFile(name)
    monkeypatch.chdir("/")
    for each in (pickle.loads(pickle.dumps(file)), file, pickle.loads(pickle.dumps(file))):
        assert [ids.tolist() for ids in each if len(ids) != 0] == documents
        assert each.ids.tolist() == [id for ids in documents for id in ids]
    assert (file[-1].dtype, file.labels(0).tolist(), file.trained) == (np.int64, IDS[0], None)
    with pytest.raises(IndexError):
        file[len(file)]


def test_ids_are_mapped_and_bare_files_need_a_marker(tmp_path):
    path, ids = tmp_path / "bare.bin", [id for ids in IDS for id in ids]
    np.array(ids, np.uint16).tofile(path)
    file = tessera.TokenFile(path)
    assert "give eos_id or bos_id" in refusal(len, file)
    assert [each.tolist() for each in tessera.TokenFile(path, eos_id=EOS)] == IDS
    assert tessera.TokenFile(path, bos_id=EOS)[2].tolist() == [EOS, *IDS[2][:-1]]
    assert "-1 is no token" in refusal(tessera.TokenFile, path, eos_id=-1)
    stored = pickle.dumps(file)
    assert not file.ids.flags.writeable
    with path.open("r+b") as changing:
        changing.write(b"\7\0")
    os.utime(path, (0, 0))
    assert file.ids.tolist() == [7, *ids[1:]]
    assert "has changed since it was opened" in refusal(pickle.loads, stored)
    np.array(ids, np.uint32).tofile(tmp_path / "wide.bin")
    assert 'dtype="u32"' in refusal(tessera.TokenFile, tmp_path / "wide.bin")
    assert tessera.TokenFile(tmp_path / "wide.bin", dtype="u32").ids.tolist() == ids
    assert "cannot open" in refusal(tessera.TokenFile, tmp_path / "absent.bin")


@pytest.mark.parametrize(
    "options",
    [
        ["-o", "b.jsonl"],
        ["--mask-output", "m.npy", "-o", "b.npy"],
        ["--fit", "--length", 99, "--pad-id", 0, "--mask-output", "m.npy", "-o", "b.npy"],
    ],
)
def test_labels_in_token_files(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    rows = [expected(messages) for messages in CHATS]
    support.tessera("pack", write(tmp_path / "a.jsonl", rows), *options)
    file = tessera.TokenFile(options[-1])
    assert sorted(rows_of(file), key=str) == sorted(rows, key=str)
    assert rows_of(pickle.loads(pickle.dumps(file))) == rows_of(file)
    assert len(file.trained) == len(file.ids)


def test_rows_of_one_length_and_labels_that_are_no_mask(tmp_path):
    path = write(tmp_path / "a.jsonl", [{"input_ids": [5, 6, 7], "labels": 1}] * 3)
    assert tessera.TokenFile(path)[2].tolist() == [5, 6, 7]
    assert "do not say which ids are trained" in refusal(tessera.TokenFile(path).labels, 0)
    tessera.commands.pack(path, train_on="all", length=4, output=tmp_path / "rows.npy")
    assert [ids.tolist() for ids in tessera.TokenFile(tmp_path / "rows.npy")] == [[5, 6, 7, 5], [6, 7, 5, 6]]


def test_a_set_that_is_replaced_is_not_read_by_its_old_offsets(tmp_path):
    options = {"output": tmp_path / "set.bin", "file_tokens": 4, "eos": True, "force": True}
    tessera.commands.encode(text="Hello world, and all of you", **options)
    file = tessera.TokenFile(options["output"])
    assert file[0][:2].tolist() == [15496, 995]
    tessera.commands.encode(text="Other words, and more of them than before", **options)
    os.utime(tmp_path / "set_000000.bin", (0, 0))  # A coarse clock may not have moved.
    assert "has changed since it was opened" in refusal(file.__getitem__, 0)
