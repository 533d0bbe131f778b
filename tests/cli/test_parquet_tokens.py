"""Token files in Parquet, against what pyarrow reads and writes."""

import json
import random

import pytest
from plain_gpt2 import EOS, ids_of
from support import pyarrow, refused, run, tessera
from token_formats import contents

TEXTS = ["", "Hello world", "日本語 🙂 café. " * 40, "", "The end"]


def table_of(path):
    return pyarrow().parquet.ParquetFile(path).read()


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_a_row_for_each_document(tmp_path):
    arrow = pyarrow()
    text = "\n".join(TEXTS).encode()
    done = run("encode", "--lines", "-o", tmp_path / "a.parquet", stdin=text)
    table = table_of(tmp_path / "a.parquet")
    assert done.stderr == b"" and table.schema.types == [arrow.list_(arrow.int32())]
    assert table.to_pydict() == {"input_ids": [ids_of(text) for text in TEXTS]}
    piped = tessera("encode", "--lines", "-f", "parquet", "--chunk-bytes", 3, "-j", 3, stdin=text)
    assert piped == (tmp_path / "a.parquet").read_bytes()
    assert (
        tessera("decode", stdin=piped)
        == tessera("decode", tmp_path / "a.parquet", "--batch-tokens", 2)
        == text
    )
    tessera("encode", "--lines", "-o", tmp_path / "empty.parquet")
    assert table_of(tmp_path / "empty.parquet").to_pydict() == {"input_ids": []}
    assert tessera("decode", tmp_path / "empty.parquet") == b""


def test_kept_fields_keep_their_types(tmp_path):
    arrow = pyarrow()
    columns = {
        "number": ([1, None, -3], arrow.int64()),
        "hash": ([1, 2**64 - 1, 3], arrow.uint64()),
        "score": ([1, 0.5, None], arrow.float64()),
        "date": (["2024-01-02", 'é\n"', None], arrow.string()),
        "flag": ([None, True, False], arrow.bool_()),
        "tags": ([[], ["a", None], None], arrow.list_(arrow.string())),
        "meta": ([{"a": 1, "b": None}, None, {"a": 2, "b": [0.5]}], None),
        "never": ([None] * 3, arrow.null()),
    }
    records = [{"text": "a"} | {name: values[i] for name, (values, _) in columns.items()} for i in range(3)]
    for record, mixed in zip(records, [7, "seven", {"a": [7]}], strict=True):
        record |= {"mixed": mixed, "empty": {}}
    del records[1]["number"]
    keep = ",".join([*columns, "mixed", "empty"])
    tessera(
        "encode", write_records(tmp_path / "a.jsonl", records), "--keep", keep, "-o", tmp_path / "a.parquet"
    )
    table = table_of(tmp_path / "a.parquet")
    assert table.column_names == ["input_ids", *keep.split(",")]
    for name, (values, kind) in columns.items():
        assert table[name].to_pylist() == values and kind in (None, table[name].type)
    assert table["mixed"].to_pylist() == ["7", "seven", '{"a":[7]}']
    assert table["empty"].to_pylist() == ["{}"] * 3


def test_the_last_record_can_change_a_type(tmp_path):
    records = [{"text": "a", "score": number} for number in range(70_000)] + [
        {"text": "b", "score": 0.5, "note": "x"}
    ]
    source = write_records(tmp_path / "a.jsonl", records)
    tessera("encode", source, "--keep", "score,note", "-o", tmp_path / "a.parquet")
    assert pyarrow().parquet.ParquetFile(tmp_path / "a.parquet").num_row_groups > 1
    assert table_of(tmp_path / "a.parquet").to_pydict() == {
        "input_ids": [[64]] * 70_000 + [[65]],
        "score": [*range(70_000), 0.5],
        "note": [None] * 70_000 + ["x"],
    }
    assert set(contents(tmp_path)) == {"a.jsonl", "a.parquet"}


@pytest.mark.parametrize("options", [[], ["--file-tokens", 100]])
def test_shards_merge_to_one_runs_bytes(tmp_path, options):
    pyarrow()
    records = [{"text": text, "id": i, "meta": {"odd": i % 2 == 1}} for i, text in enumerate(TEXTS * 3)]
    command = ["encode", write_records(tmp_path / "a.jsonl", records), "--eos", "--keep", "id,meta", *options]
    for folder in "parts", "one", "merged":
        (tmp_path / folder).mkdir()
    for shard in range(3):
        tessera(*command, "--shard", f"{shard}/3", "-o", tmp_path / "parts/{shard}.parquet")
    tessera(*command, "--chunk-bytes", 50, "-o", tmp_path / "one/a.parquet")
    tessera("merge", *tmp_path.glob("parts/*.json"), "-o", tmp_path / "merged/a.parquet")
    assert contents(tmp_path / "merged") == contents(tmp_path / "one")
    found = [[] for _ in records]
    for path in sorted(tmp_path.glob("one/*")):
        for row in table_of(path).to_pylist():
            found[row["id"]] += row["input_ids"]
    assert found == [[*ids_of(record["text"]), EOS] for record in records]


def test_tables_as_other_programs_write_them(tmp_path):
    arrow = pyarrow()
    kinds = [arrow.large_list(arrow.int64()), arrow.list_(arrow.uint16(), 2), arrow.list_(arrow.uint32())]
    for kind in kinds:
        table = arrow.table({"text": ["a", "b"], "input_ids": arrow.array([[15496, 995], [13, 13]], kind)})
        arrow.parquet.write_table(table, tmp_path / "a", compression="zstd")
        with arrow.ipc.new_stream(tmp_path / "b", table.schema) as stream:
            stream.write_table(table)
        assert tessera("decode", tmp_path / "a") == tessera("decode", tmp_path / "b") == b"Hello world\n.."


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"text": ["a"]}, '"text" (string)'),
        ({"input_ids": [[1.0]]}, "whole numbers"),
        ({"input_ids": [[1], None]}, "row 2: the ids are null"),
        ({"input_ids": [[1, None]]}, "row 1: the ids are null"),
        ({"input_ids": [[1], [2, 2**32 + 1]]}, "row 2: id 4294967297 (document 1, position 1)"),
    ],
)
def test_bad_tables(tmp_path, columns, cause):
    arrow = pyarrow()
    arrow.parquet.write_table(arrow.table(columns), tmp_path / "a.parquet")
    assert cause in refused("pack", tmp_path / "a.parquet", "-o", tmp_path / "out.bin")
    (tmp_path / "a.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:-9])
    assert "cut short" in refused("pack", tmp_path / "a.parquet", "-o", tmp_path / "out.bin")
    assert list(contents(tmp_path)) == ["a.parquet"]


def test_a_kept_field_may_not_replace_the_ids(tmp_path):
    assert "input_ids" in refused(
        "encode", "--jsonl", "--keep", "input_ids", "-o", tmp_path / "a.parquet", code=2
    )


@pytest.mark.parametrize("seed", range(8))
def test_pyarrow_reads_our_pages_at_any_width_and_length(tmp_path, seed):
    choose = random.Random(seed)
    values = [0, *choose.sample(range(1, 50257), [0, 1, 2, 200, 256, 5000, 40000, 50000][seed])]
    lengths = choose.choices([0, 1, 7, 8, 9, 63, 64, 504, 505, 9000], k=20) + [300_000, 0] * (seed % 2)
    rows = [choose.choices(values, k=length) for length in (lengths if seed else [0, 0])]
    lines = "".join(json.dumps({"ids": row}) + "\n" for row in rows).encode()
    table = pyarrow().parquet
    tessera("pack", "-o", tmp_path / "a.parquet", stdin=lines)
    read = table.read_table(tmp_path / "a.parquet", page_checksum_verification=True)
    assert read["input_ids"].to_pylist() == rows


def test_parquet_holds_an_id_of_millions(tmp_path):
    table = pyarrow().parquet
    options = ["--special", "<x>=2000000", "--allow-special", "-o", tmp_path / "a.parquet"]
    tessera("encode", "--text", "<x>Hello<x>", *options)
    assert table.read_table(tmp_path / "a.parquet")["input_ids"].to_pylist() == [[2000000, 15496, 2000000]]
