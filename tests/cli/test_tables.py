"""Parquet and Arrow files as pyarrow writes them."""

import datetime
import decimal
import gzip
import json
import random
import shutil
import subprocess

import pytest
from documents import check_reading, random_texts
from plain_gpt2 import id_lines
from support import TESSERA, pyarrow, refused, run, tessera
from tiny_model import TinyModel

TEXTS = random_texts(300)


@pytest.fixture(scope="module")
def pa():
    return pyarrow()


@pytest.fixture
def save(pa, tmp_path):
    """Writes Parquet, or Arrow's file or stream format if the name ends with .feather or .arrow."""

    def write(name, columns=None, rows=70, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        table = pa.table(columns or {"id": range(len(TEXTS)), "text": TEXTS})
        if path.suffix not in (".arrow", ".feather"):
            pa.parquet.write_table(table, path, row_group_size=rows, **options)
            return path
        new = pa.ipc.new_stream if path.suffix == ".arrow" else pa.ipc.new_file
        with new(str(path), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
            writer.write_table(table, rows)
        return path

    return write


@pytest.mark.parametrize(
    "options",
    [
        *({"compression": codec} for codec in ("none", "snappy", "gzip", "brotli", "lz4", "zstd")),
        *(
            {"use_dictionary": False, "column_encoding": {"text": encoding}}
            for encoding in ("PLAIN", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY")
        ),
        {
            "data_page_version": "2.0",
            "data_page_size": 100,
            "write_batch_size": 7,
            "write_page_checksum": True,
        },
        {"version": "1.0", "store_schema": False},
        {"rows": 1},
        {"rows": 10**6},
    ],
    ids=str,
)
def test_codecs_encodings_and_row_groups(save, options):
    check_reading(TEXTS, save("a.parquet", **options))


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.feather"])
@pytest.mark.parametrize(
    "kind", ["string", "large_string", "string_view", "binary", "large_binary", "dictionary"]
)
def test_kinds_of_string(pa, save, name, kind):
    column = (
        pa.array(TEXTS).dictionary_encode() if kind == "dictionary" else pa.array(TEXTS, getattr(pa, kind)())
    )
    check_reading(TEXTS, save(name, {"text": column}), shards=(2,))


@pytest.mark.parametrize("codec", ["lz4", "zstd"])
def test_compressed_arrow(save, codec):
    check_reading(TEXTS, save("a.feather", compression=codec))


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.feather"])
def test_tables_are_known_by_content(save, tmp_path, name):
    content = save(name).read_bytes()
    (tmp_path / "table.txt").write_bytes(content)
    (tmp_path / "b.jsonl").write_text('{"text": "between"}')
    files = [tmp_path / "table.txt", tmp_path / "b.jsonl", "-", tmp_path / name]
    for stdin in content, gzip.compress(content):
        assert tessera("encode", *files, stdin=stdin) == id_lines([*TEXTS, "between", *TEXTS, *TEXTS])


def test_row_groups_are_spread_over_shards(save):
    path = save("a.parquet", rows=10)
    counts = [tessera("encode", path, "--shard", f"{i}/3").count(b"\n") for i in range(3)]
    assert counts == [100, 100, 100]
    check_reading(TEXTS, path, shards=(40,))


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_nested_fields_and_nulls(save, name):
    records = [{"n": 1, "b": {"c": "one"}}, None, {"n": 3, "b": None}, {"n": 4, "b": {"c": None}}]
    path = save(name, {"a": [*records, {"b": {"c": " five "}}], "x.y": ["dot"] * 5}, rows=2)
    assert f'{path}: row 2: "a.b.c" holds null' in refused("encode", path, "--field", "a.b.c")
    skipped = run("encode", path, "--field", "a.b.c", "--bad-records", "skip", "--strip")
    assert skipped.stdout == id_lines(["one", "five"]) and b"skipped 3 bad records" in skipped.stderr
    assert tessera("encode", path, "--field", "x.y") == id_lines(["dot"] * 5)


@pytest.mark.parametrize("name", ["a.parquet", "a.feather"])
def test_kept_columns_have_their_types(pa, save, tmp_path, name):
    plain = {"i": 2**62, "f": 0.1, "b": True, "s": 'a"\n', "l": [1, None], "o": {"p": ["q"]}, "z": None}
    other = {"d": datetime.date(2024, 2, 29), "m": decimal.Decimal("1.50"), "h": b"\0\xff", "n": float("nan")}
    path = save(name, {key: [value] for key, value in {"text": "Hello", **plain, **other}.items()})
    tessera(
        "count", path, "--keep", ",".join([*plain, *other, "o.p"]), "--per-document", tmp_path / "rows.jsonl"
    )
    assert json.loads((tmp_path / "rows.jsonl").read_text()) == {
        **{"doc": 0, "tokens": 1, "bytes": 5, "path": str(path), "line": 1, **plain},
        **{"d": "2024-02-29", "m": "1.50", "h": "00ff", "n": None, "o.p": ["q"]},
    }


def test_rows_keep_their_numbers_in_shards(save, tmp_path):
    for path in save("a.parquet"), save("a.arrow"), save("a.feather"):
        rows = ("--keep", "id", "--per-document", tmp_path / "rows.jsonl")
        tessera(
            "encode", path, "--shard", "1/2", *rows[:3], tmp_path / "{shard}.jsonl", "-o", tmp_path / "part"
        )
        found = [json.loads(line) for line in (tmp_path / "00001.jsonl").read_text().splitlines()]
        assert 0 < len(found) < len(TEXTS) and all(row["line"] == row["id"] + 1 for row in found)


def test_multiple_choice_from_a_table(save, tmp_path):
    model = TinyModel(tmp_path, vocab_size=50304, n_embd=8, n_positions=8)
    records = [{"context": "The", "choices": ["dog", "cat"][: i + 1], "label": i} for i in range(2)]
    path = save("a.parquet", {key: [record[key] for record in records] for key in records[0]})
    command = ("eval", "--model", model.folder, "-t", "gpt2", "--json")
    as_json = tessera(*command, "--jsonl", stdin="\n".join(map(json.dumps, records)).encode())
    assert tessera(*command, path) == as_json and "choice_accuracy" in json.loads(as_json)


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_wrong_columns_are_listed(save, tmp_path, name):
    path = save(name, {"id": [1], "content": ["a"], "raw": [b"a"]})
    for options, cause in [
        ((), 'no column "text"'),
        (("--field", "id"), '"id" holds int64'),
        (("--field", "content", "--keep", "url", "--per-document", tmp_path / "out"), 'no column "url"'),
    ]:
        error = refused("encode", path, *options, "--bad-records", "skip", "-o", tmp_path / "out.bin")
        assert cause in error and '"id" (int64), "content" (string)' in error
    assert "drop --lines" in refused("encode", path, "--lines", code=2)
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow", "a.feather"])
def test_a_file_that_is_cut_short_is_refused(save, tmp_path, name):
    path = save(name)
    whole = path.read_bytes()
    for size in 0, 3, 20, len(whole) // 2, len(whole) - 8, len(whole) - 1:
        path.write_bytes(whole[:size])
        assert str(path) in refused("encode", path.parent, "-o", tmp_path / "out.bin")
        assert not (tmp_path / "out.bin").exists()
    path.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refused("count", path)


def test_damage_never_crashes_and_checksums_catch_it(save):
    choose = random.Random(2)
    for path in save("a.parquet", {"text": TEXTS}, write_page_checksum=True), save("a.arrow"):
        whole = path.read_bytes()
        for at in choose.sample(range(len(whole)), 25):
            path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
            result = run("encode", path)
            assert result.returncode in (0, 1) and result.stderr.count(b"error: ") == result.returncode, at
            assert result.returncode == 1 or path.suffix == ".arrow" or result.stdout == id_lines(TEXTS), at


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_bytes_that_are_not_utf8_are_no_text(save, name):
    path = save(name, {"text": [b"a", b"\x89PNG"]})
    assert 'row 2: "text" holds bytes that are not UTF-8' in refused("count", path)
    assert tessera("encode", path, "--invalid-utf8", "replace") == id_lines(["a", "\ufffdPNG"])


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_a_column_of_json_is_read_as_json(pa, save, name):
    path = save(name, {"text": pa.array([' "a\\n" ', '"b', "[1]"], pa.json_())})
    assert "row 2: broken JSON" in refused("count", path)
    assert run("encode", path, "--bad-records", "skip").stdout == id_lines(["a\n"])


def test_a_program_without_the_module_says_what_to_install(save, tmp_path):
    alone = shutil.copy(TESSERA, tmp_path)
    result = subprocess.run([alone, "count", save("a.parquet")], capture_output=True)
    assert result.returncode == 1 and b"tools/setup build" in result.stderr
