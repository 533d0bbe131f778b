"""Input that is probably not what its owner meant gets one error that says what to do."""

import json

import pytest
from documents import warning_of
from plain_gpt2 import id_lines
from support import refused, run, tessera
from tiny_model import TinyModel

RECORDS = b'{"text": "a"}\n{"text": "b"}\n'


@pytest.mark.parametrize(
    ("name", "content", "options", "hint"),
    [
        ("a.jsonl-00000-of-00002", RECORDS, (), "--jsonl"),
        ("a.txt", b"\xef\xbb\xbf" + RECORDS.replace(b"\n", b"\r\n"), (), "--jsonl"),
        ("a.txt", b'[{"text": "a"}]', (), "--jsonl"),
        ("a.txt", b'{"text": "a"}\n', (), "--jsonl"),
        ("a.txt", json.dumps({"body": "long " * 10**5}).encode() + b"\n" + RECORDS, (), "--jsonl"),
        ("a.bin", b"\x0d\x00\x48\x3c" * 9, (), "tessera decode"),
        ("a.npy", b"\x93NUMPY\x01\x00", (), "tessera decode"),
        ("a.txt", "Hello world\n".encode("utf-16-le"), (), "iconv -f UTF-16LE"),
        ("a.txt", "Hello world\n".encode("utf-16-be"), ("--lines",), "iconv -f UTF-16BE"),
        ("a.csv", "id,text\n1,a\n".encode("utf-16-le"), (), "iconv -f UTF-16LE"),
        ("a.txt", b"one\rtwo\rthree\rfour\n", ("--lines",), "--separator"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_is_not_plain_text_is_refused(tmp_path, name, content, options, hint):
    (path := tmp_path / name).write_bytes(content)
    for inputs in [path], [path, path], [tmp_path]:
        assert hint in refused("count", *inputs, *options)
    assert json.loads(tessera("count", path, "--binary", "--json"))["bytes"] == len(content)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"{ a: 1 }\n",
        b'{"quoted" he said}\n',
        b'{"a": 1}',
        b'{"a": 1}\nis JSON',
        b"a\r\nb\rc\r\n",
        b"a\0b c d e",
    ],
)
def test_ordinary_text_gets_none(content):
    assert run("count", stdin=content).stderr == run("count", "--lines", stdin=content).stderr == b""
    assert run("count", "--lines", stdin=RECORDS).stderr == run("count", "--text", RECORDS).stderr == b""


def test_lines_that_end_with_cr():
    for size in 1, 1000:
        options = ("encode", "--chunk-bytes", size)
        assert tessera(*options, "--lines", stdin=b"one\r\rthree\r") == id_lines(["one", "", "three"])
        assert tessera(*options, "--lines", stdin=b"1%\r9%\nend\n") == id_lines(["1%\r9%", "end"])
        assert tessera(*options, "--jsonl", stdin=RECORDS.replace(b"\n", b"\r")) == id_lines("ab")
    assert "--separator" in refused("count", "--lines", stdin=b"a line\r" * 200_000 + b"\nmore")


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        ('{\n  "text": "a"\n}\n{\n  "text": "b"\n}\n', "jq -c"),
        ('{"train": [{"text": "a"}], "test": [{"text": "b"}]}', "jq -c '.train[]'"),
        ('{"data": [{"text": "a"}]', "not closed"),
        ('{"id":{"0":1,"1":2},"text":{"0":"a","1":"b"}}', 'orient="records"'),
        ('{"body":{"0":"a","1":"b"}}', 'orient="records"'),
        ('{"0":{"text":"a"},"1":{"text":"b"}}', 'orient="records"'),
        ('{"columns":["text"],"index":[0],"data":[["a"]]}', 'orient="records"'),
    ],
)
def test_json_in_another_shape(content, hint):
    assert hint in refused("count", "--jsonl", stdin=content.encode())


def test_a_run_with_only_bad_records_fails(tmp_path):
    path, output = tmp_path / "a.jsonl", tmp_path / "old.bin"
    path.write_bytes(b'{"content": "a"}\n' * 10)
    output.write_bytes(b"old!")
    command = ("encode", path, "--bad-records", "skip", "-o", output)
    for shard in (), ("--shard", "1/2"):
        error = refused(*command, *shard)
        assert "every record is bad" in error and "--field" in error and "--bad-records" not in error
        assert output.read_bytes() == b"old!"
    path.write_bytes(RECORDS + path.read_bytes())
    assert "skipped" in warning_of(*command, "--shard", "1/2")


def test_globs_choose_among_the_files_of_a_folder(tmp_path):
    for name in "README.md", "a.jsonl", "en/b.jsonl", "en/test/c.jsonl", "fr/d.jsonl":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text('{"text": "a"}' if name.endswith("l") else "A card")

    def chosen(*globs):
        files = json.loads(tessera("count", tmp_path, "--json", *(f"--glob={glob}" for glob in globs)))[
            "files"
        ]
        return "".join(file["path"].rpartition("/")[2][0] for file in files)

    assert chosen("*") == chosen("*.jsonl") == chosen("!README.md") == "abcd"
    assert chosen("en") == chosen("en/**") == chosen("/en/") == "bc"
    assert chosen("*/*.jsonl") == chosen("**/[bd].*") == chosen("en", "fr", "!test") == "bd"
    assert "no file matches --glob" in refused("count", tmp_path, "--glob", "*.txt")
    assert "name the folder" in warning_of("count", tmp_path / "a.jsonl", "--glob", "*train*")


@pytest.fixture(scope="module")
def evaluate(tmp_path_factory):
    model = TinyModel(tmp_path_factory.mktemp("model"), vocab_size=50304, n_embd=8, n_positions=8)
    return ("eval", "--model", model.folder, "-t", "gpt2", "--jsonl")


@pytest.mark.parametrize(
    ("record", "missing"),
    [
        ({"context": "a", "choices": ["b"]}, "label"),
        ({"question": "a", "choices": ["b"], "answer": 0}, "label"),
        ({"ctx": "a", "endings": ["b"], "label": 0}, "text"),
    ],
)
def test_multiple_choice_in_another_layout(evaluate, record, missing):
    error = refused(*evaluate, stdin=json.dumps(record).encode())
    assert f'no field "{missing}"' in error and '"context", "choices" and "label"' in error
    assert "--field" not in error


def test_other_records_for_eval(evaluate):
    assert "--field" in refused(*evaluate, stdin=b'{"content": "a"}')
    assert "--field text" in refused(*evaluate, stdin=b'{"text": "a", "choices": ["b"], "label": 0}')
    only_bad = b'{"context": "a", "continuation": ""}\n{'
    assert "every record is bad" in refused(*evaluate, "--bad-records", "skip", stdin=only_bad)


def test_decoded_text_under_the_name_of_a_binary_format(tmp_path):
    assert ".parquet suggests" in refused("decode", "-o", tmp_path / "a.parquet", stdin=b"1 2", code=2)
    assert run("decode", "-o", tmp_path / "a.csv", stdin=b"1 2").stderr == b""
