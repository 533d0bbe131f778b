"""`pack` keeps a document's labels with it, and loses them only when told to."""

import json
import random
import shutil

import numpy as np
import pytest
from packed_rows import load_records, memory_options, random_labelled, save_labelled, save_records
from plain_gpt2 import EOS
from support import hub_file, public_data, pyarrow, refused, run, seeds, tessera, warnings
from test_pack import shuffled
from token_formats import contents, load

PROMPTED = {"input_ids": [5, 6, 7, 8], "labels": [-100, -100, 7, 8]}


@pytest.mark.parametrize("seed", seeds(12))
def test_labels_and_fields_stay_with_their_documents(tmp_path, seed):
    generator = random.Random(seed)
    records = [
        {"input_ids": ids, "labels": labels, "name": "é" * generator.randrange(3), "score": ids[0] / 4}
        for ids, labels in random_labelled(generator, 60, [1, 2, 9, 200])
    ]
    source = save_records(tmp_path / generator.choice(["in.jsonl", "in.parquet"]), records)
    train, val = (tmp_path / (name + generator.choice([".jsonl", ".parquet"])) for name in ("train", "val"))
    options = ["--keep", "name,score", "--holdout", 0.4, "--holdout-output", val, *memory_options(generator)]
    tessera("pack", source, *options, *["--shuffle"] * (seed % 2), "-o", train)
    sides = load_records(train), load_records(val)
    assert sum(map(len, sides)) == len(records)
    for side in sides:
        assert side == [
            record for record in (shuffled(records, 0) if seed % 2 else records) if record in side
        ]


@pytest.mark.parametrize(
    "options", ["-o out", "--shuffle --cache-bytes 0 -o out", "--holdout 1 --holdout-output out -o /dev/null"]
)
def test_a_labelled_document_longer_than_any_buffer(tmp_path, options):
    [(ids, labels)] = random_labelled(random.Random(0), 1, [300_000])
    record = {"input_ids": ids, "labels": labels, "name": "long"}
    source = save_records(tmp_path / "in.jsonl", [record])
    tessera("pack", source, "--keep", "name", "-f", "jsonl", *options.split(), cwd=tmp_path)
    assert load_records(tmp_path / "out") == [record]


@pytest.mark.parametrize(
    "record",
    [
        {"input_ids": [5, 6, 7, 8, 0], "labels": [-100, -100, 7, 8, -100], "attention_mask": [1, 1, 1, 1, 0]},
        {"input_ids": [0, 5, 6, 7, 8], "labels": [-100, -100, -100, 7, 8], "attention_mask": [0, 1, 1, 1, 1]},
        {"input_ids": [5, 6, 7, 8], "completion_mask": [0, 0, 1, 1]},
        {"input_ids": [5, 6, 7, 8], "labels": [-100, 7, 8, -100]},
    ],
)
def test_labels_are_kept_and_padding_is_gone(tmp_path, record):
    result = run("pack", save_records(tmp_path / "in.jsonl", [record]), "-f", "jsonl")
    assert (json.loads(result.stdout), result.stderr) == (PROMPTED, b"")


@pytest.mark.parametrize("options", [[], ["--shuffle"], ["--length", 2], ["--length", 8, "--fit"]], ids=str)
def test_losing_a_mask_is_an_error(tmp_path, options):
    source = save_records(tmp_path / "in.jsonl", [PROMPTED])
    command = ["pack", source, "-t", "gpt2", *options, "-o", tmp_path / "out.npy"]
    error = refused(*command)
    assert "--mask-output" in error and "--train-on all" in error
    assert list(contents(tmp_path)) == ["in.jsonl"]
    tessera(*command, "--train-on", "all")
    assert np.load(tmp_path / "out.npy").ravel()[:4].tolist() == [5, 6, 7, 8]

    save_records(source, [{"input_ids": [5, 6, 7], "labels": [-100, 6, 7]}] * 2)
    tessera(*command)
    assert np.load(tmp_path / "out.npy").ravel()[:6].tolist() == [5, 6, 7] * 2


@pytest.mark.parametrize("shuffle", [[], ["--shuffle"]])
def test_masks_of_cut_rows_and_of_the_held_out_part(tmp_path, shuffle):
    documents = random_labelled(random.Random(1), 200, [1, 5, 30])
    command = ["pack", save_labelled(tmp_path / "in.jsonl", documents), *shuffle, "--length", 16]
    command += ["--holdout", 0.3, "--holdout-output", "val.npy", "--per-document", "places.jsonl"]
    command += ["--mask-output", "train.mask.npy", "-o", "train.npy"]
    assert "--holdout-mask-output" in refused(*command, cwd=tmp_path)
    tessera(*command, "--holdout-mask-output", "val.mask.npy", cwd=tmp_path)
    for side in "train", "val":
        ids, mask = (np.load(tmp_path / f"{side}{end}.npy") for end in ("", ".mask"))
        own = [place["doc"] for place in load_records(tmp_path / "places.jsonl") if side in place["output"]]
        labels = [label for number in own for label in documents[number][1]]
        assert mask.dtype == bool and mask.shape == ids.shape == (len(labels) // 16, 16)
        assert np.where(mask, ids.astype(int), -100).ravel().tolist() == labels[: ids.size]


@pytest.mark.parametrize("shuffle", [[], ["--shuffle"]])
def test_plain_documents_among_labelled_ones_are_trained_whole(tmp_path, shuffle):
    plain = save_records(tmp_path / "plain.jsonl", [{"ids": [1, 2]}] * 3)
    labelled = save_records(tmp_path / "labelled.jsonl", [PROMPTED])
    paths = [plain, labelled] if shuffle else [labelled, plain]
    tessera("pack", *paths, *shuffle, "--batch-tokens", 2, "-o", tmp_path / "out.jsonl")
    rows = sorted(load_records(tmp_path / "out.jsonl"), key=str)
    assert rows == [{"input_ids": [1, 2], "labels": [1, 2]}] * 3 + [PROMPTED]


def test_labels_that_are_no_mask(tmp_path):
    records = [{"input_ids": [5, 6, 7], "labels": [9, 9]}, {"input_ids": [8], "labels": [4, 3, 2]}]
    command = [
        "pack",
        save_records(tmp_path / "in.jsonl", records),
        "--shuffle",
        "-o",
        tmp_path / "out.parquet",
    ]
    error = refused(*command)
    assert "--keep labels" in error and "--train-on all" in error
    tessera(*command, "--keep", "labels")
    assert load_records(tmp_path / "out.parquet") == shuffled(records, 0)
    tessera(*command, "--train-on", "all")
    assert load(tmp_path / "out.parquet", "parquet") == shuffled([[5, 6, 7], [8]], 0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--keep id --length 4 -o out.jsonl", "--length"),
        ("--keep id -o out.bin", "parquet"),
        ("--holdout-mask-output m.npy -o out.npy", "--holdout"),
        ("--train-on last -o out.jsonl", "--train-on"),
    ],
)
def test_wrong_command_lines(tmp_path, options, words):
    save_records(tmp_path / "in.jsonl", [{**PROMPTED, "id": 1}])
    assert words in refused("pack", "in.jsonl", *options.split(), cwd=tmp_path, code=2)


def test_the_tokenizer_and_the_borders_come_from_the_manifest(tmp_path):
    smol = hub_file("HuggingFaceTB/SmolLM2-135M", "tokenizer.json").parent
    lines = [f"Line number {number}." for number in range(40)]
    (tmp_path / "a.txt").write_text("\n".join(lines))
    tessera("encode", "a.txt", "--lines", "-t", smol, "--eos", "-o", "a.bin", cwd=tmp_path)
    command = [
        "pack",
        "a.bin",
        "--shuffle",
        "--holdout",
        0.2,
        "--holdout-output",
        "val.bin",
        "-o",
        "train.bin",
    ]
    tessera(*command, cwd=tmp_path)
    tessera("pack", "train.bin", "val.bin", "-o", "both.npy", cwd=tmp_path)
    train, val, both = (
        tessera("decode", name, "--lines", "--skip-special", cwd=tmp_path).decode().splitlines()
        for name in ("train.bin", "val.bin", "both.npy")
    )
    assert val and train == [line for line in shuffled(lines, 0) if line not in val]
    assert both == train + val and sorted(both) == sorted(lines)
    assert "a.bin" in refused(*command, "-t", "gpt2", cwd=tmp_path)


def test_documents_with_one_token_as_both_bos_and_eos(tmp_path):
    tessera("encode", "--lines", "--bos", "--eos", "-o", "a.bin", stdin=b"a\nb\nc\n", cwd=tmp_path)
    tessera("pack", "a.bin", "--length", 3, "-o", "rows.bin", cwd=tmp_path)
    expected = [f"{EOS} {token} {EOS}" for token in shuffled([64, 65, 66], 0)]
    for name in "a.bin", "rows.bin":
        assert tessera("pack", name, "--shuffle", cwd=tmp_path).decode().splitlines() == expected


def test_a_file_that_was_written_without_borders(tmp_path):
    def encode(text, *options):
        tessera("encode", *options, "-o", tmp_path / "a.bin", stdin=text)
        return tmp_path / "a.bin"

    assert json.loads(tessera("pack", encode(b"a"), "-f", "jsonl")) == {"ids": [64]}
    assert "--eos-id" in refused("pack", encode(b"a"), "--shuffle")
    assert "--eos-id" in refused("pack", encode(b"a\nb", "--lines", "--no-eos"), "-f", "jsonl")
    stories = encode(b"a<|endoftext|>b<|endoftext|>", "--allow-special")
    assert sorted(tessera("pack", stories, "--shuffle").splitlines()) == [b"64 50256", b"65 50256"]
    turns = encode(b"a<|endoftext|>b<|endoftext|>\n" * 2, "--lines", "--allow-special", "--no-eos")
    assert "written with 2 documents" in refused("pack", turns, "--shuffle")
    assert len(tessera("pack", turns, "--shuffle", "--eos").splitlines()) == 4


def test_parquet_without_eos_is_not_flattened_in_silence(tmp_path):
    tessera("encode", "--lines", "-o", "a.parquet", stdin=b"a\nb\n", cwd=tmp_path)
    command = ["pack", "a.parquet", "--length", 2, "-o", "out.npy"]
    assert "--no-eos" in refused(*command, cwd=tmp_path)
    tessera(*command, "--no-eos", cwd=tmp_path)
    assert np.load(tmp_path / "out.npy").tolist() == [[64, 65]]
    tessera("pack", "-t", "gpt2", "-o", "a.parquet", stdin=b"1 50256\n2 50256\n", cwd=tmp_path)
    tessera(*command, cwd=tmp_path)


def test_files_are_packed_where_their_tokenizer_is_missing(tmp_path):
    own = shutil.copy(public_data("tokenizers/gpt-neox-tokenizer.json"), tmp_path / "tokenizer.json")
    tessera("encode", "-t", own, "--lines", "--eos-id", 0, "-o", "a.bin", stdin=b"a\nb\nc\n", cwd=tmp_path)
    tessera("encode", "--eos", "-o", "gpt2.bin", stdin=b"a", cwd=tmp_path)
    own.rename(tmp_path / "moved.json")
    tessera("pack", "a.bin", "--shuffle", "-o", "b.bin", cwd=tmp_path)
    text = tessera("decode", "b.bin", "-t", "moved.json", "--lines", cwd=tmp_path)
    assert [line[:1] for line in text.splitlines()] == shuffled([b"a", b"b", b"c"], 0)
    assert "vocabulary" in refused("decode", "b.bin", "-t", "gpt2", cwd=tmp_path)
    for paths in ["a.bin", "gpt2.bin"], ["--mix", "1:a.bin", "--mix", "1:gpt2.bin"]:
        assert "gpt2.bin" in refused("pack", *paths, cwd=tmp_path)
    assert "does not load" in refused("pack", "a.bin", "--length", 4, "--fit", "-o", "c.npy", cwd=tmp_path)


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet"])
@pytest.mark.parametrize("choice", [[], ["--train-on", "all"]])
def test_labels_that_come_late_give_what_early_ones_would(tmp_path, name, choice):
    plain = [{"text": "Hello world"}] * 200
    source, out = tmp_path / "in.jsonl", tmp_path / name
    source.write_text(
        "".join(json.dumps(row) + "\n" for row in [*plain, {"prompt": "Hello", "completion": " world"}])
    )
    expected = [{"input_ids": [15496, 995], "labels": [15496, 995]}] * 200
    expected.append({"input_ids": [15496, 995, 50256], "labels": [15496 if choice else -100, 995, 50256]})
    if name == "out.parquet":
        pyarrow()
    for chunk_bytes in (64, 1 << 20):
        tessera("encode", source, *choice, "--chunk-bytes", chunk_bytes, "-o", out)
        assert load_records(out) == expected


def test_pack_takes_labels_that_come_late_unless_it_cannot_start_over(tmp_path):
    source = tmp_path / "in.jsonl"
    source.write_text('{"ids":[1,2]}\n' * 20 + '{"input_ids":[3,4],"labels":[-100,4]}\n')
    options = ["--batch-tokens", 4, "-o", tmp_path / "out.jsonl"]
    tessera("pack", source, *options)
    assert [row["labels"] for row in load_records(tmp_path / "out.jsonl")] == [[1, 2]] * 20 + [[-100, 4]]
    assert "cannot start over" in refused("pack", *options, stdin=source.read_bytes())


def test_cutting_labelled_documents_gets_a_warning(tmp_path):
    command = ["pack", save_records(tmp_path / "in.jsonl", [PROMPTED] * 3), "-f", "jsonl", "--length"]
    for order in [], ["--shuffle"]:
        warning = warnings(*command, 3, *order)
        assert "3 labelled documents are split" in warning and "--fit" in warning
    assert warnings(*command, 4) == warnings(*command, 5, "--fit") == ""
    assert warnings("pack", "--length", 2, stdin=b"1 2 3\n4\n") == ""


def test_the_warning_about_cutting_counts_no_plain_document(tmp_path):
    plain = {"input_ids": [1, 2, 3, 4]}

    def warning(records, *options):
        return warnings("pack", save_records(tmp_path / "in.jsonl", records), "-f", "jsonl", *options)

    for order in [], ["--shuffle"]:
        found = warning([PROMPTED, plain, plain], "--length", 3, *order)
        assert "1 labelled documents are split between rows and 0 truncated" in found
    assert "0 labelled documents are split between rows and 1 truncated" in warning(
        [plain, plain, PROMPTED], "--length", 5
    )
    assert warning([PROMPTED, plain, plain], "--length", 5) == ""
