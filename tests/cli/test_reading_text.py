"""What a document is, and how files become text."""

import bz2
import gzip
import io
import json
import lzma
import os
import random
import shutil
import subprocess
import tarfile
import zipfile

import pytest
from plain_gpt2 import id_lines, ids_of
from support import TESSERA, cpu_levels, public_data, refused, run, tessera

BITS = [
    "the",
    " cat",
    "'s",
    " ",
    "  ",
    "\n",
    "\n\n",
    "\r\n",
    "\r",
    "\t",
    "42",
    ".",
    "=",
    "==",
    '"',
    "\\",
    "é",
]
BITS += ["日本", "🙂", "\u3000", "\xa0", "\x1f", "\x85", "<s>", "],{"]
SPLITS = [("-j", 1), *(("--chunk-bytes", size, "-j", 3) for size in (1, 7, 100, 3000))]


def random_text(seed, size=2500):
    return "".join(random.Random(seed).choices(BITS, k=size))


def check_every_split(documents, *args, stdin=b""):
    for split in SPLITS:
        assert tessera("encode", *args, *split, stdin=stdin) == id_lines(documents), split


def between(text, separator):
    parts = text.split(separator)
    return parts[:-1] if parts[-1] == "" else parts


def zstd(data):
    if not shutil.which("zstd"):
        pytest.skip("needs the zstd program")
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def test_text_option_and_empty_input():
    assert tessera("encode", "--text", "Hello world") == b"15496 995\n"
    assert tessera("encode", "--text", "", stdin=b"unread") == b"\n"
    assert tessera("encode") == b"\n"
    assert tessera("encode", "--lines") == tessera("encode", "--jsonl") == b""


@pytest.mark.parametrize("strip", [False, True])
@pytest.mark.parametrize("separator", [None, "lines", "\n\n", "==", "<s>", "日本", "= "])
def test_documents_do_not_depend_on_chunks(save, separator, strip):
    text = " \n" + random_text(1) + "a long line " * 200 + " \u3000" * 40 + random_text(2, 50)
    if separator is None:
        documents, options = [text], []
    elif separator == "lines":
        documents, options = between(text.replace("\r\n", "\n"), "\n"), ["--lines"]
    else:
        documents, options = between(text, separator), ["--separator", separator]
    if strip:
        documents, options = [document.strip() for document in documents], [*options, "--strip"]
    check_every_split(documents, save("a.txt", text), *options)
    check_every_split(documents, *options, stdin=text.encode())


def test_folders_go_in_byte_order_without_hidden_files(save, tmp_path):
    names = ["B", "a.txt", "a/z", "a0", *(f"many/{i:04}" for i in range(700)), "é"]
    texts = {name: random_text(name, i % 40 if i != 300 else 4000) for i, name in enumerate(names)}
    for name, text in [*reversed(texts.items()), (".hidden", "x"), (".git/config", "x")]:
        save(f"in/{name}", text)
    (tmp_path / "in/a/loop").symlink_to("..")
    check_every_split(texts.values(), tmp_path / "in")


def test_each_file_is_read_by_its_own_kind(save):
    record = b'{"text": "one"}\n{"text": "two"}'
    files = [
        save("a.JSONL.gz", gzip.compress(record)),
        save("b.txt", b"A " + record),
        save("c", gzip.compress(b"three")),
    ]
    check_every_split(["one", "two", b"A " + record, "three", "four"], *files, "-", stdin=b"four")


TEXTS = [random_text(i, 60 * (i % 4)) for i in range(30)] + [random_text(99)]
RECORDS = [json.dumps({"text": text}, ensure_ascii=False) for text in TEXTS]
OTHERS = {"meta": {"text": "no", "list": [1, [{"text": "no"}], -2.5e-7]}, "x": float("nan"), "y": "\ud800"}
JSON_FORMS = {
    "plain.jsonl": "\n".join(RECORDS) + "\n",
    "no-last-newline.ndjson": "\n".join(RECORDS),
    "mark-and-crlf.JSONL": "\ufeff" + "\r\n".join(RECORDS) + "\r\n",
    "joined-marks.jsonl": "\n\ufeff".join(RECORDS),
    "blank-lines.json": "\n \n" + "\n\r\n\t\n ".join(RECORDS) + "\n\n",
    "escapes.jsonl": "\n".join(json.dumps({"text": text}).replace("text", "\\u0074ext", 1) for text in TEXTS),
    "other-fields.jsonl": "\n".join(
        json.dumps({**OTHERS, "text": text, "z": float("-inf")}) for text in TEXTS
    ),
    "doubled-key.jsonl": "\n".join('{"text": "no", ' + record[1:] for record in RECORDS),
    "array.json": json.dumps([{"text": text, **OTHERS} for text in TEXTS]),
    "indented-array.json": "\n" + json.dumps([{"text": text} for text in TEXTS], indent=2) + "\n",
    "wrapped.json": json.dumps({"data": [{"text": text, **OTHERS} for text in TEXTS]}),
    "indented-wrapped.json": json.dumps(
        {"tags": ["a"], "schema": {"fields": [{}]}, "data": [{"text": text} for text in TEXTS], "n": [1]},
        indent=1,
    ),
    "lists-before-text.jsonl": "\n".join(
        json.dumps({"spans": [{"text": "no"}], "text": text}) for text in TEXTS
    ),
    "utf16.jsonl": "\r\n".join(RECORDS).encode("utf-16"),
}


@pytest.mark.parametrize("name", JSON_FORMS)
def test_json_as_people_save_it(save, name):
    check_every_split(TEXTS, save(name, JSON_FORMS[name]))


@pytest.mark.parametrize("indent", [None, 2])
def test_one_object_with_the_field_is_one_record(save, indent):
    record = json.dumps({"spans": [{"text": "no"}], "text": "yes", "ids": [1, -2]}, indent=indent)
    check_every_split(["yes"], save("a.json", record))


def test_chunks_change_nothing_in_broken_json():
    choose = random.Random(7)
    bits = [*'{}[],:"\n\r ', '"data":', '"text":', '{"text":"a"}', '{"text":"b"},', "[{", "1"]
    for _ in range(40):
        start = choose.choice(["", "[", '{"data":[', '{\n"data": [{"text":"c"}]', '{"text":"c"}'])
        text = (
            start + "".join(choose.choices(bits, k=choose.choice([2, 30]))) + choose.choice(["", "]", "]}"])
        )
        command = ("encode", "--jsonl", "--bad-records", "skip", "--chunk-bytes")
        whole, in_chunks = (run(*command, size, stdin=text.encode()) for size in (999, 1))
        assert whole.returncode == in_chunks.returncode and whole.returncode in (0, 1), text
        assert whole.returncode == 1 or whole.stdout == in_chunks.stdout, text


def test_a_long_wrapped_list_is_read_as_it_comes(save):
    records = json.dumps([{"text": "a", "padding": "x" * 100_000}] * 90)
    assert tessera("encode", save("a.json", f'{{"data": {records}, "n": 90}}')) == id_lines(["a"] * 90)
    for rest in ', "test": [{}]}', ', "text": "b"}', '}\n{"text": "b"}':
        assert "more data follows" in refused("count", save("a.json", f'{{"data": {records}{rest}'))


def test_fields_and_escapes():
    nested = b'{"a": {"b": " x "}, "b": "no"}\n{"a.b": "y"}'
    assert tessera("encode", "--field", "a.b", "--strip", stdin=nested) == id_lines(["x", "y"])
    escaped = rb'{"text": "\ud83d \ude42\ud83d\ud83d\uDE42\/\b\f\u0000\u00e9\\u0041"}'
    for level in cpu_levels():
        ids = tessera("encode", "--jsonl", stdin=escaped, env={"TESSERA_CPU": level})
        assert ids == id_lines(["\ufffd \ufffd\ufffd🙂/\b\f\0é\\u0041"])


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ('{"text": "cut', "broken JSON"),
        ('{"text": "a"', "broken JSON"),
        ('{"text": "a",}', "broken JSON"),
        ('{"text": "a"} {"text": "b"}', "broken JSON"),
        ('{"text": "a", "b": tru}', "broken JSON"),
        ('{"text": "a", "b": [1, {]}}', "broken JSON"),
        ('{"text": "a", "b": }', "broken JSON"),
        ('{"text": "a", "b": [1,, 2]}', "broken JSON"),
        ('{"text": "a", "b": [1 2]}', "broken JSON"),
        ('{"text": "a", "b": [1, -]}', "broken JSON"),
        ('{"text": "a": "b"}', "broken JSON"),
        ('{"text": "\\q"}', "malformed escape"),
        ('{"text": "\\u12"}', "malformed escape"),
        ('{"b": ' + "[" * 5000 + "]" * 5000 + "}", "nests deeper"),
        ("plain words", "--lines"),
        ('{"text": null}', '"text" holds null'),
        ('{"text": ["a"]}', '"text" holds a list'),
        ('{"id": 1, "doc": {"body": "a"}}', 'no field "text" (the record has "id", "doc.body")'),
    ],
    ids=lambda value: value[:24],
)
def test_bad_records(save, record, cause):
    good = '{"text": "fine"}\n'
    path = save("a.jsonl", good * 40 + f"\n{record}\n" + good * 40 + "{}\n")
    for split in SPLITS[0], SPLITS[2]:
        error = refused("encode", path, *split)
        assert f"{path}: line 42: " in error and cause in error
    skipped = run("encode", path, "--bad-records", "skip", *SPLITS[3])
    assert skipped.stdout == id_lines(["fine"] * 80)
    assert b"skipped 2 bad records" in skipped.stderr and b"line 42" in skipped.stderr


def test_errors_come_in_input_order(save):
    files = [save(f"{i}.jsonl", '{"text": "a"}\n' * i) for i in range(50)]
    save("20.jsonl", '[\n{"text": "a"},\n\n{"no": 1}\n]')
    save("21.jsonl", gzip.compress(b"{}")[:-3])
    for split in SPLITS:
        assert "20.jsonl: line 4: no field" in refused("count", *files, *split)
    assert "not closed" in refused("count", save("cut.json", '[{"text": "a"},'))


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_archives(save, pack):
    text = random_text(3).encode()
    packed = pack(text[:1001]) + pack(b"") + pack(text[1001:])
    check_every_split([text], save("no-extension", packed))
    check_every_split([text], stdin=packed)
    for size in 5, 40, len(packed) - 9, len(packed) - 1:
        assert "cut short" in refused("count", stdin=packed[:size])
    assert "damaged" in refused("count", stdin=packed[:-2] + bytes([packed[-2] ^ 1]) + packed[-1:])
    assert "standard input: the" in refused("count", stdin=packed + b"more than padding")


@pytest.mark.parametrize("magic", [0x184D2A50, 0x184D2A5E])
def test_skippable_zstd_frames(magic):
    skippable = magic.to_bytes(4, "little") + b"\2\0\0\0ab"
    packed = skippable + zstd(b"Hello") + skippable + zstd(b" world") + skippable
    assert tessera("encode", stdin=packed) == b"15496 995\n"
    assert "cut short" in refused("encode", stdin=packed[:-1])


def test_archive_headers_that_ask_for_more():
    # RFC 8878: a dictionary id of one byte, the least window, the id, and an empty last block.
    assert "needs a dictionary" in refused("count", stdin=b"\x28\xb5\x2f\xfd\1\0\7\1\0\0")
    packed = gzip.compress(b"Hello")
    assert "damaged" in refused("count", stdin=packed[:3] + b"\x20" + packed[4:])  # a reserved flag


def test_gzip_that_arrives_a_byte_at_a_time():
    named = io.BytesIO()
    with gzip.GzipFile("a name.txt", "wb", fileobj=named) as member:
        member.write(b"Hello")
    with subprocess.Popen([TESSERA, "encode"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for byte in named.getvalue() + gzip.compress(b" world") + bytes(3):
            os.write(process.stdin.fileno(), bytes([byte]))
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.002)
        assert process.communicate()[0] == b"15496 995\n"


def test_containers_are_refused_with_a_remedy(save):
    tar, zipped = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as archive:
        archive.add(save("a.txt", "words"), "a.txt")
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("a.txt", "words")
    for content, remedy in [
        (tar.getvalue(), "tar -xf"),
        (gzip.compress(tar.getvalue()), "tar -xf"),
        (zipped.getvalue(), "unzip"),
        (lzma.compress(b"words"), "xz -d"),
        (bz2.compress(b"words"), "bzip2 -d"),
        ("words".encode("utf-32"), "iconv"),
    ]:
        assert remedy in refused("encode", save("input", content))
    assert tessera("encode", stdin=b"PAR1 is a protein") == id_lines(["PAR1 is a protein"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_byte_order_marks(save, encoding):
    text = random_text(4) + "\ufeff"
    check_every_split([text], save("a.txt", ("\ufeff" + text).encode(encoding)))


def test_invalid_utf8(save):
    broken = [
        b"\xff",
        b"\xe2\x82",
        b"\xf0\x9f\x99",
        b"\xed\xa0\x80",
        b"\xc0\xaf",
        b"\x80",
        b"a",
        b" ",
        b"\xc3\xa9",
    ]
    data = b"good " * 30 + b"\xfe" + b"".join(random.Random(5).choices(broken, k=600))
    for path, offset in (save("a.txt", data), 150), (save("a.jsonl", b'{"text":"' + data + b'"}'), 159):
        check_every_split([data], path)
        check_every_split([data.decode(errors="replace")], path, "--invalid-utf8", "replace")
        for split in SPLITS:
            assert run("encode", path, *split).stderr.decode().count(f"{path}: byte ") == 1
            assert f"{path}: byte {offset}: " in refused("encode", path, "--invalid-utf8", "error", *split)


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\x1f\x8b\x08", b"PK\x03\x04"])
def test_binary_input_comes_back_exactly(save, start):
    data = start + random.Random(6).randbytes(20_000)
    encoded = run("encode", "--binary", save("a.jsonl", data), "--chunk-bytes", 999)
    assert encoded.stderr == b""
    assert tessera("decode", "--batch-tokens", 777, stdin=encoded.stdout) == data


def test_a_slow_pipe_is_answered_at_once():
    with subprocess.Popen(
        [TESSERA, "encode", "--lines"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        for _ in range(2):
            os.write(process.stdin.fileno(), b"Hello world\n")
            assert process.stdout.readline() == b"15496 995\n"
    with subprocess.Popen([TESSERA, "count", "--jsonl", "-q"], stdin=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), b"broken\n")
        assert process.wait(60) == 1


def test_count(save):
    first, second = save("a.txt", "Hello world\n\né\n"), save('b"\n.txt', "")
    tokens = len(ids_of("Hello world") + ids_of("é")) + 3
    assert json.loads(tessera("count", first, second, "--lines", "--eos", "--json")) == {
        "tokens": tokens,
        "documents": 3,
        "bytes": 13,
        "files": [
            {"path": str(first), "tokens": tokens, "documents": 3, "bytes": 13},
            {"path": str(second), "tokens": 0, "documents": 0, "bytes": 0},
        ],
    }
    assert tessera("count", stdin=b"Hello world") == b"2 1 11\n"
    assert tessera("count", first, second).splitlines()[2].split()[1:] == [b"2", b"16", b"total"]


@pytest.mark.parametrize(
    ("name", "tokens"), [("wikitext2-test.txt", 287_644), ("lambada-test.jsonl", 430_230)]
)
def test_published_counts(name, tokens):
    assert json.loads(tessera("count", public_data(f"text/{name}"), "--json"))["tokens"] == tokens


@pytest.mark.parametrize(
    "options",
    [
        ["--lines", "--jsonl"],
        ["--separator", ""],
        ["--text", "a", "file"],
        ["--binary", "--invalid-utf8", "error"],
    ],
)
def test_options_that_contradict(options):
    assert options[0] in refused("encode", *options, code=2)
