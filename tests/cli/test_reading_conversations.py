"""Conversations reach the template unchanged from every format of records."""

import csv
import json

import pytest
from documents import check_reading, random_texts
from plain_gpt2 import id_lines
from support import pyarrow, refused, tessera

TEXTS = [f"<{text}>" for text in random_texts(120)]
TOOLS = [{"name": "add", "limits": {"low": -1, "high": 2}, "weight": 0.5, "is_safe": True}]
CHATS = [
    [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
    for asked, answered in zip(TEXTS[::2], TEXTS[1::2], strict=True)
]
RECORDS = [{"id": i, "messages": messages, "tools": TOOLS} for i, messages in enumerate(CHATS)]


def rendered(messages, tools=None):
    said = "".join(f"{message['role']}: {message['content']}\n" for message in messages)
    return said + (json.dumps(tools) if tools else "")


WITH_TOOLS = [rendered(messages, TOOLS) for messages in CHATS]
WITHOUT_TOOLS = [rendered(messages) for messages in CHATS]


@pytest.fixture
def options(tmp_path):
    (template := tmp_path / "chat.jinja").write_text(
        "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
        "{% if tools %}{{ tools | tojson }}{% endif %}"
    )
    return "--chat-template", template, "--train-on", "all", "-f", "ids"


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("form", [json_lines, json.dumps, lambda rows: json.dumps({"data": rows}, indent=1)])
def test_json(tmp_path, options, form):
    (path := tmp_path / "a.json").write_text(form(RECORDS))
    check_reading(WITH_TOOLS, path, *options)


def test_one_conversation_is_no_wrapped_list(options):
    record = json.dumps({"messages": CHATS[0]}).encode()
    assert tessera("encode", "--jsonl", *options, stdin=record) == id_lines(WITHOUT_TOOLS[:1])


def test_text_comes_first_and_may_alternate_with_conversations(tmp_path, options):
    records = [{"messages": messages, "text": "plain" if i % 3 else None} for i, messages in enumerate(CHATS)]
    (path := tmp_path / "a.jsonl").write_text(json_lines(records))
    check_reading([record["text"] or rendered(record["messages"]) for record in records], path, *options)


def save_table(pa, path, columns):
    table = pa.table(columns)
    if path.suffix == ".parquet":
        pa.parquet.write_table(table, path, row_group_size=25)
    else:
        with pa.ipc.new_stream(str(path), table.schema) as writer:
            writer.write_table(table, 25)
    return path


def messages_column(pa, kind):
    if kind == "JSON":
        return pa.array([json.dumps(messages, indent=1) for messages in CHATS], pa.json_())
    if kind == "a list of JSON":
        texts = pa.array([json.dumps(message) for messages in CHATS for message in messages], pa.json_())
        return pa.ListArray.from_arrays(range(0, len(texts) + 1, 2), texts)
    if kind == "maps":
        pairs = [[list(message.items()) for message in messages] for messages in CHATS]
        return pa.array(pairs, pa.list_(pa.map_(pa.string(), pa.string())))
    role, content, list_of = {
        "plain": (pa.string(), pa.string(), pa.list_),
        "large": (pa.large_string(), pa.large_string(), pa.large_list),
        "dictionary": (pa.dictionary(pa.int8(), pa.string()), pa.string(), pa.list_),
        "binary": (pa.binary(), pa.binary(), lambda item: pa.list_(item, 2)),
    }[kind]
    return pa.array(CHATS, list_of(pa.struct({"role": role, "content": content, "name": pa.string()})))


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
@pytest.mark.parametrize("kind", ["plain", "large", "dictionary", "binary", "maps", "JSON", "a list of JSON"])
def test_tables(tmp_path, options, name, kind):
    pa = pyarrow()
    columns = {"messages": messages_column(pa, kind), "tools": [TOOLS] * len(CHATS)}
    check_reading(WITH_TOOLS, save_table(pa, tmp_path / name, columns), *options, shards=())


def test_the_field_names_the_list_and_nothing_else_stands_in(tmp_path, options):
    columns = {"chosen": CHATS, "messages": CHATS[::-1], "text": TEXTS[: len(CHATS)]}
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    (lines := tmp_path / "a.jsonl").write_text(json_lines(rows))
    for path in lines, save_table(pyarrow(), tmp_path / "a.parquet", columns):
        check_reading(WITHOUT_TOOLS, path, "--field", "chosen", *options, shards=())
        check_reading(columns["text"], path, shards=())
        assert '"dialog"' in refused("encode", path, "--field", "dialog", *options)


def test_messages_stored_as_a_string_of_json(tmp_path, options):
    columns = {
        "messages": [json.dumps(messages) for messages in CHATS],
        "tools": [json.dumps(TOOLS)] * len(CHATS),
    }
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    (tmp_path / "a.jsonl").write_text(json_lines(rows))
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([columns, *(row.values() for row in rows)])
    for path in (
        tmp_path / "a.jsonl",
        tmp_path / "a.csv",
        save_table(pyarrow(), tmp_path / "a.parquet", columns),
    ):
        for field in (), ("--field", "messages"):
            check_reading(WITH_TOOLS, path, *field, *options, shards=())
    assert tessera("encode", "--field", "messages", stdin=b'{"messages": "Hi"}') == id_lines(["Hi"])


def test_csv(tmp_path, options):
    with (path := tmp_path / "a.csv").open("w", newline="") as file:
        rows = ([asked["content"], "", answered["content"]] for asked, answered in CHATS)
        csv.writer(file).writerows([["A title"], ["instruction", "input", "output"], *rows])
    check_reading(WITHOUT_TOOLS, path, *options)
    assert 'no column "text"' in refused("count", "--csv", stdin=b"prompt,answer\na,b\n")


def test_kept_fields_stay_with_their_conversations(tmp_path, options):
    (path := tmp_path / "a.jsonl").write_text(
        json_lines([RECORDS[0], {"id": 9, "messages": [{}]}, RECORDS[1]])
    )
    assert "line 2: " in refused("encode", path, *options)
    rows = tmp_path / "rows.jsonl"
    ids = tessera("encode", path, *options, "--bad-records", "skip", "--keep", "id", "--per-document", rows)
    assert ids == id_lines(WITH_TOOLS[:2])
    assert [json.loads(line)["id"] for line in rows.read_text().splitlines()] == [0, 1]


def test_a_conversation_is_never_changed_in_silence(options):
    record = b'{"messages": [{"role": "user", "content": "caf\xe9"}]}'
    command = ("encode", "--jsonl", *options)
    assert "--invalid-utf8 replace" in refused(*command, stdin=record)
    assert tessera(*command, "--invalid-utf8", "replace", stdin=record) == id_lines(["user: caf\ufffd\n"])
    assert "not UTF-8" in refused("encode", "--csv", *options, stdin=b"prompt,completion\ncaf\xe9,a\n")
    assert "--strip" in refused(*command, "--strip", stdin=json_lines(RECORDS).encode(), code=2)
