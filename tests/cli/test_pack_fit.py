"""`pack --fit`: every document comes out once, whole and with its labels, as tightly as best fit gives."""

import json
import random

import numpy as np
import pytest
from packed_rows import load_records, memory_options, random_labelled, save_labelled, save_records, unpacked
from plain_gpt2 import EOS
from support import hub_file, refused, seeds, tessera, warnings
from token_formats import contents, load, save


def best_fit_decreasing(lengths, length):
    """The room that is left in each row, by the textbook's quadratic method."""
    rooms = []
    for item in sorted(lengths, reverse=True):
        room = min((room for room in rooms if room >= item), default=length)
        if room != length:
            rooms.remove(room)
        rooms.append(room - item)
    return sorted(rooms)


@pytest.mark.parametrize("seed", seeds(20))
def test_every_document_comes_out_once_whole_and_with_its_labels(tmp_path, seed):
    generator = random.Random(seed)
    length = generator.choice([1, 7, 64, 500])
    documents = random_labelled(generator, 150, range(1, length // generator.choice([1, 3]) + 1) or [1])
    source = save_labelled(tmp_path / generator.choice(["in.jsonl", "in.parquet"]), documents)
    outputs = [tmp_path / generator.choice(["train.jsonl", "train.parquet"])]
    command = ["pack", source, "--length", length, "--fit", "--seed", seed, "--json", "-o", outputs[0]]
    command += ["--shuffle"] * (seed % 2)
    if seed % 3 == 0:
        outputs.append(tmp_path / "val.jsonl")
        command += ["--holdout", 0.3, "--holdout-output", outputs[1]]
    summary = json.loads(tessera(*command, *memory_options(generator)))

    found = []
    for output, totals in zip(outputs, [summary, summary.get("holdout")], strict=False):
        rows = load_records(output)
        ids, labels = unpacked(rows), unpacked(rows, "labels")
        found += zip(ids, labels, strict=True)
        rooms = sorted(length - len(row["input_ids"]) for row in rows)
        assert rooms == best_fit_decreasing(map(len, ids), length)
        assert (totals["rows"], totals["documents"], totals["tokens"]) == (
            len(rows),
            len(ids),
            sum(map(len, ids)),
        )
        assert totals["trained_tokens"] == sum(label != -100 for own in labels for label in own)
        assert totals["fill"] == pytest.approx(1 - sum(rooms) / (len(rows) * length))
    assert sorted(found) == [(ids, [-100, *labels[1:]]) for ids, labels in documents]

    before = contents(tmp_path)
    tessera(*command, *memory_options(generator))
    assert contents(tmp_path) == before


def test_rows_do_not_come_out_sorted_by_length(tmp_path):
    source = save(tmp_path / "in", "ids", [[1] * length for length in range(201, 401)])
    lengths = [len(row.split()) for row in tessera("pack", source, "--length", 400, "--fit").splitlines()]
    assert sorted(lengths) == list(range(201, 401))
    assert abs(np.corrcoef(lengths, range(200))[0, 1]) < 0.25  # 3.5 standard errors


@pytest.mark.parametrize(
    ("overlong", "parts", "counts"),
    [
        ("split", [[1, 2, 3], [4, 5, 6], [7], [8, 9]], [2, 1, 0, 1]),
        ("truncate", [[1, 2, 3], [8, 9]], [2, 0, 1, 1]),
        ("drop", [[8, 9]], [1, 0, 0, 2]),
    ],
)
def test_overlong_documents(tmp_path, overlong, parts, counts):
    documents = [[1, 2, 3, 4, 5, 6, 7], [], [8, 9]]
    options = ["--length", 3, "--fit", "-o", tmp_path / "out.jsonl"]
    labelled = save_labelled(tmp_path / "labelled.jsonl", [(ids, ids) for ids in documents])
    error = refused("pack", labelled, *options)
    assert "--overlong" in error and "document 0" in error and "7 tokens" in error

    summary = json.loads(tessera("pack", labelled, *options, "--overlong", overlong, "--json"))
    rows = load_records(tmp_path / "out.jsonl")
    assert sorted(unpacked(rows)) == parts
    assert unpacked(rows, "labels") == [[-100, *ids[1:]] for ids in unpacked(rows)]
    assert [summary[kind + "documents"] for kind in ("", "split_", "truncated_", "dropped_")] == counts

    choice = [] if overlong == "split" else ["--overlong", overlong]
    tessera("pack", save(tmp_path / "text", "ids", documents), *options, *choice)
    rows = load_records(tmp_path / "out.jsonl")
    assert sorted(unpacked(rows)) == parts and "labels" not in rows[0]


@pytest.mark.parametrize(("options", "pad"), [(["-t", "gpt2"], EOS), (["--pad-id", 0], 0)])
def test_rows_of_one_length_are_padded(tmp_path, options, pad):
    documents = random_labelled(random.Random(0), 50, range(5, 12))
    command = ["pack", save_labelled(tmp_path / "in.jsonl", documents), "--length", 20, "--fit"]
    tessera(*command, "-o", "rows.jsonl", cwd=tmp_path)
    command += ["--per-document", "places.jsonl", "--mask-output", "mask.npy", *options]
    tessera(*command, "-o", "rows.npy", cwd=tmp_path)
    rows = load_records(tmp_path / "rows.jsonl")
    ids, mask = np.load(tmp_path / "rows.npy"), np.load(tmp_path / "mask.npy")
    assert ids.tolist() == [(row["input_ids"] + [pad] * 20)[:20] for row in rows]
    assert mask.tolist() == [[label != -100 for label in (row["labels"] + [-100] * 20)[:20]] for row in rows]
    places = load_records(tmp_path / "places.jsonl")
    assert sorted(place["doc"] for place in places) == list(range(50))
    for place in places:
        assert ids.ravel()[place["start"] :][: place["tokens"]].tolist() == documents[place["doc"]][0]


def test_plain_text_is_padded_without_a_mask(tmp_path):
    command = ["pack", save(tmp_path / "in", "bin", [[1, 2, EOS], [3, EOS]]), "--length", 7, "--fit"]
    summary = json.loads(tessera(*command, "--pad-id", 9, "--json", "-o", tmp_path / "out.bin"))
    assert np.fromfile(tmp_path / "out.bin", "<u2").tolist() == [1, 2, EOS, 3, EOS, 9, 9]
    assert (summary["tokens"], summary["trained_tokens"], summary["fill"]) == (5, 5, pytest.approx(5 / 7))
    tessera(*command, "-f", "megatron", "-o", tmp_path / "pair")
    assert load(tmp_path / "pair", "megatron") == [[1, 2, EOS, 3, EOS]]


def test_the_padding_is_the_tokenizer_s_own(tmp_path):
    roberta = hub_file("FacebookAI/roberta-base", "tokenizer.json").parent
    tessera("pack", "-t", roberta, "--length", 4, "--fit", "-o", tmp_path / "a.npy", stdin=b"0 7 2")
    assert np.load(tmp_path / "a.npy").tolist() == [[0, 7, 2, 1]]


def test_padding_is_not_taken_from_a_tokenizer_that_nothing_points_to(tmp_path):
    command = ["pack", "--length", 3, "--fit", "-o", tmp_path / "a.npy"]
    assert "--pad-id" in refused(*command, stdin=b"1 2")
    tessera(*command, stdin=b"1 50256")
    assert np.load(tmp_path / "a.npy").tolist() == [[1, EOS, EOS]]


def test_documents_that_truncation_leaves_untrained_are_counted(tmp_path):
    documents = [([1, 2, 3], [-100, -100, 3]), ([4, 5, 6], [-100, 5, 6])]
    command = ["pack", save_labelled(tmp_path / "in.jsonl", documents), "--fit", "-f", "jsonl", "--length"]
    assert "1 documents" in warnings(*command, 2, "--overlong", "truncate")
    assert warnings(*command, 6) == ""


def test_fitted_rows_can_be_fitted_again(tmp_path):
    documents = random_labelled(random.Random(0), 80, range(1, 30))
    source = save_labelled(tmp_path / "in.jsonl", documents)
    tessera("pack", source, "--length", 32, "--fit", "-o", tmp_path / "short.parquet")
    tessera("pack", tmp_path / "short.parquet", "--length", 100, "--fit", "-o", tmp_path / "long.jsonl")
    rows = load_records(tmp_path / "long.jsonl")
    found = zip(unpacked(rows), unpacked(rows, "labels"), strict=True)
    assert sorted(found) == [(ids, [-100, *labels[1:]]) for ids, labels in documents]


def test_numbered_files_hold_whole_rows(tmp_path):
    documents = [[number] * 7 for number in range(20)]
    source = save_records(tmp_path / "in.jsonl", [{"ids": ids} for ids in documents])
    tessera("pack", source, "--length", 16, "--fit", "--file-tokens", 32, "-o", tmp_path / "out.jsonl")
    files = [load_records(path) for path in tmp_path.glob("out_*.jsonl")]
    assert len(files) > 1 and sorted(ids for rows in files for ids in unpacked(rows)) == documents


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--fit", "--length"),
        ("--length 4 --overlong drop", "--fit"),
        ("--length 4 --pad-id 0", "--fit"),
        ("--length 4 --fit --pad-id 50257 -o out.npy", "--pad-id"),
        ("--length 4 --fit --file-tokens 6 -o out.npy", "multiple"),
        ("--length 4 --fit --json", "--json"),
    ],
)
def test_wrong_command_lines(tmp_path, options, words):
    assert words in refused("pack", *options.split(), stdin=b"1 2", cwd=tmp_path, code=2)
