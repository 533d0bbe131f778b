"""Labels, masks, padding and packed rows, through every reader and writer of token files."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from support import pyarrow, refused, seeds, tessera

X = -100


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def dumped(*args, **options):
    return [json.loads(row) for row in tessera("dump", "--ids", "-f", "jsonl", *args, **options).splitlines()]


def documents(*args, **options):
    """Each document's ids, negative where they are not trained."""
    found = {}
    for row in dumped(*args, **options):
        found.setdefault(row["doc"], []).append(row["id"] if row.get("trained", True) else -row["id"])
    return list(found.values())


def labelled(marked):
    return {"input_ids": [abs(i) for i in marked], "labels": [i if i > 0 else X for i in marked]}


IDS = [11, 12, 13, 14]
ROWS = {
    "labels": ({"labels": [X, X, 13, 14]}, [[-11, -12, 13, 14]]),
    "null labels": ({"labels": None}, [IDS]),
    "shifted": ({"labels": [X, 13, 14, X]}, [[-11, -12, 13, 14]]),
    "shifted and shorter": ({"labels": [X, 13, 14]}, [[-11, -12, 13, 14]]),
    "shifted past the ids": ({"labels": [X, X, 14, 15]}, [[-11, -12, -13, 14, 15]]),
    "shifted loss mask": ({"labels": [12, 13, 14, 15], "loss_mask": [0, 1, 1, 0]}, [[-11, -12, 13, 14]]),
    "shifted into padding": ({"labels": [12, 13, 14, 14], "attention_mask": [1, 1, 1, 0]}, [[-11, 12, 13]]),
    "completion": ({"completion_mask": [0, 0, 1, 1]}, [[-11, -12, 13, 14]]),
    "booleans": ({"assistant_masks": [False, True, False, True]}, [[-11, 12, -13, 14]]),
    "reals": ({"loss_mask": [0.0, 1.0, 1.0, 0.0]}, [[-11, 12, 13, -14]]),
    "all masks apply": (
        {"labels": [X, 12, 13, 14], "completion_mask": [1, 0, 1, 1], "assistant_masks": [1, 1, 1, 0]},
        [[-11, -12, 13, -14]],
    ),
    "right padding": ({"attention_mask": [1, 1, 0, 0]}, [[11, 12]]),
    "left padding": ({"attention_mask": [0, 1, 1, 1], "labels": [11, X, 13, 14]}, [[-12, 13, 14]]),
    "lengths": ({"seq_lengths": [1, 3], "labels": [X, X, 13, 14]}, [[-11], [-12, 13, 14]]),
    "lengths without padding": ({"seq_lengths": [2, 1], "attention_mask": [0, 1, 1, 1]}, [[12, 13], [14]]),
    "lengths with padding": ({"seq_lengths": [2, 2], "attention_mask": [0, 1, 1, 1]}, [[12], [13, 14]]),
    "positions": ({"position_ids": [0, 1, 0, 1]}, [[11, 12], [13, 14]]),
    "positions in padding": ({"position_ids": [0, 0, 1, 0], "attention_mask": [0, 1, 1, 0]}, [[12, 13]]),
    "numbered attention": ({"attention_mask": [1, 2, 2, 0]}, [[11], [12, 13]]),
}  # fmt: skip


@pytest.mark.parametrize("name", ROWS)
def test_what_the_fields_of_a_row_mean(tmp_path, name):
    fields, expected = ROWS[name]
    record = {"text": "[1, 2]", "input_ids": IDS, **fields}
    assert documents(stdin=jsonl(record, record)) == expected * 2
    assert documents(stdin=json.dumps([record], indent=1).encode()) == expected
    batch = {key: value and [value, value] for key, value in record.items()}
    assert documents(stdin=jsonl(batch)) == expected * 2
    arrow = pyarrow()
    arrow.parquet.write_table(arrow.Table.from_pylist([record, record]), tmp_path / "a.parquet")
    assert documents(tmp_path / "a.parquet") == expected * 2


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"attention_mask": [1, 1]}, '"attention_mask" has 2 values for 4 ids'),
        ({"loss_mask": [0, 0.5, 1, 1]}, '"loss_mask" holds 0.5'),
        ({"completion_mask": [0, 2, 1, 1]}, '"completion_mask" holds 2'),
        ({"completion_mask": "0011"}, '"completion_mask" holds'),
        ({"seq_lengths": [1, 2]}, '"seq_lengths"'),
        ({"seq_lengths": [3, 2]}, '"seq_lengths"'),
    ],
)
def test_a_field_that_does_not_fit_is_an_error(fields, cause):
    assert f"line 2: {cause}" in refused("dump", "--ids", stdin=jsonl({"ids": [1]}, {"ids": IDS, **fields}))


@pytest.mark.parametrize(
    ("labels", "shown"),
    [
        (2, [2, None, None]),
        ("spam", ["spam", None, None]),
        ([7, 8], [[7, 8], None, None]),
        ([X, 99, X, X], [X, 99, X]),
        ([5, 6, 7, 8], [[5, 6, 7, 8], None, None]),
    ],
)
def test_other_labels_are_shown_and_are_no_mask(labels, shown):
    record = jsonl({"input_ids": [15496, 995, 13, 0], "attention_mask": [1, 1, 1, 0], "labels": labels})
    rows = dumped(stdin=record)
    assert [row.get("label") for row in rows] == shown and not any("trained" in row for row in rows)
    assert tessera("dump", "--ids", "-f", "tsv", stdin=record).split(b"\n")[0].endswith(b"\tlabel")
    assert b" label\n" in tessera("dump", "--ids", stdin=record)
    assert tessera("decode", stdin=record) == b"Hello world."
    assert "no mask" in refused("pack", stdin=record)


def random_documents(seed):
    rng = random.Random(seed)

    def token():
        # 8582 begins a character, so a batch that ends there holds it back.
        return rng.choice([8582, rng.randrange(1, 50000)]) * rng.choice([1, 1, -1])

    return [[token() for _ in range(rng.choice([1, 2, 30, 40_000 * (n == 2) + 3]))] for n in range(8)]


@pytest.mark.parametrize("seed", seeds(2))
@pytest.mark.parametrize("name", ["jsonl", "parquet"])
def test_formats_with_labels(tmp_path, name, seed):
    marked = random_documents(seed)
    source = jsonl(*map(labelled, marked), {"ids": IDS})
    arrow = name == "parquet" and pyarrow()
    path = tmp_path / f"a.{name}"
    tessera("pack", "-o", path, stdin=source)
    rows = arrow.parquet.ParquetFile(path).read().to_pylist() if arrow else list(map(json.loads, path.open()))
    assert rows == [*map(labelled, marked), labelled(IDS)]
    assert documents(path) == [*marked, IDS]


@pytest.mark.parametrize("mask", ["mask.npy", "masks/bare"])
@pytest.mark.parametrize("name", ["bin", "npy", "llmc", "megatron", "ids"])
def test_a_mask_is_written_beside_the_ids_and_found_again(tmp_path, name, mask):
    marked = [[-11, 12, 50256, -13, 14], [-15], [16, 8582, -25081]]
    output = {"llmc": "a.bin", "megatron": "a"}.get(name, f"a.{name}")
    (tmp_path / "out/masks").mkdir(parents=True)
    tessera(
        "pack",
        "-f",
        name,
        "-o",
        output,
        "--mask-output",
        mask,
        stdin=jsonl(*map(labelled, marked)),
        cwd=tmp_path / "out",
    )
    folder = (tmp_path / "out").rename(tmp_path / "moved")
    stored = (
        np.load(folder / mask) if mask.endswith(".npy") else np.fromfile(folder / mask, np.uint8).view(bool)
    )
    assert stored.dtype == bool and stored.tolist() == [i > 0 for ids in marked for i in ids]
    assert documents(folder / output) == documents(folder) == marked
    assert documents(folder / output, "--at", 3) == [[-13, 14], *marked[1:]]
    (folder / mask).unlink()
    assert "mask" in refused("dump", "--ids", folder / output)
    tessera("decode", folder / output)


def test_numbered_files_have_numbered_masks(tmp_path):
    marked = [[-11, 12, -13, 14, 15], [-16, 17]]
    options = ["-o", "a.bin", "--mask-output", "m.npy", "--file-tokens", 3]
    tessera("pack", *options, stdin=jsonl(*map(labelled, marked)), cwd=tmp_path)
    masks = [np.load(path).tolist() for path in sorted(tmp_path.glob("m_*.npy"))]
    assert masks == [[False, True, False], [True, True, False], [True]]
    assert documents(tmp_path / "a.bin") == documents(*sorted(tmp_path.iterdir())) == marked


def test_losing_a_mask_is_an_error(tmp_path):
    source = jsonl(labelled([-11, 12]), labelled([-11, -12, 13]))
    error = refused("pack", "-o", tmp_path / "a.bin", stdin=source)
    assert "document 1" in error and "--mask-output" in error and "--train-on all" in error
    assert not list(tmp_path.iterdir())
    assert (
        tessera("pack", "--train-on", "all", "-f", "jsonl", stdin=source)
        == b'{"ids":[11,12]}\n{"ids":[11,12,13]}\n'
    )
    assert tessera("pack", stdin=jsonl(labelled([-11, 12]))) == b"11 12\n"


def test_untrained_tokens_are_dimmed_under_a_legend():
    record = jsonl(labelled([-48, 3363]))
    legend, _, text, *_ = tessera("dump", "--ids", "--color", "always", stdin=record).decode().splitlines()
    assert "\x1b[2mnot trained" in legend and text.startswith("\x1b[2mQ")
    assert b"not trained" not in tessera("dump", "--ids", "--color", "always", stdin=b"48 3363")


def test_a_labelled_row_is_never_cut_between_files(tmp_path):
    rows = [labelled([-11, -12, 13]), labelled([-14, 15])]
    tessera("pack", "--file-tokens", 2, "-o", tmp_path / "a.jsonl", stdin=jsonl(*rows))
    assert [json.loads(path.read_text()) for path in sorted(tmp_path.iterdir())] == rows
    assert documents(tmp_path / "a.jsonl") == [[-11, -12, 13], [-14, 15]]


@pytest.mark.parametrize("name", ["bin", "jsonl", "parquet"])
def test_shards_of_labelled_text_merge_with_their_masks_and_borders(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    if name == "parquet":
        pyarrow()
    Path("in.jsonl").write_bytes(jsonl(*[{"prompt": "Hello world", "completion": " Yes"}] * 3))
    encode = ["encode", "in.jsonl", "-o", f"part-{{shard}}.{name}", "--mask-output"]
    assert "{shard}" in refused(*encode, "mask", "--shard", "0/5", code=2)
    for shard in range(5):
        tessera(*encode, "part-{shard}.mask", "--shard", f"{shard}/5")
    summary = tessera("merge", *Path().glob("part-*"), "-o", f"a.{name}", "--mask-output", "m.npy", "--json")
    assert json.loads(summary)["trained_tokens"] == 6
    assert documents(f"a.{name}") == [[-15496, -995, 3363, 50256]] * 3


def test_the_token_that_shifted_labels_add_is_kept_without_the_mask():
    records = jsonl(*[{"input_ids": [48, 25, 1400], "labels": [X, 1400, 13]}] * 2)
    assert tessera("pack", "--train-on", "all", stdin=records) == b"48 25 1400 13\n" * 2
    matches = tessera("grep", "--json", "Q", stdin=records).splitlines()
    assert [json.loads(match)["position"] for match in matches] == [0, 4]
