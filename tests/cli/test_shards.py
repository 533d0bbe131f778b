"""--shard, --vocab-shard, --resume and `merge`: the parts give what one run gives, or are refused by name."""

import json
import os
import shutil

import numpy as np
import pytest
from arrays import save_safetensors
from sharded import agrees, contents, shards, write_corpus, write_head
from support import refused, run, tessera
from tiny_model import TinyModel, id_lines

COUNTS = [1, 2, 3, 7]
FORMATS = ["ids", "jsonl", "bin", "npy", "llmc", "megatron"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("text") / "corpus")


def check_tokens(tmp_path, count, *options):
    for folder in ("one", "merged"):
        (tmp_path / folder).mkdir()
    tessera("encode", *options, "-o", tmp_path / "one" / "out")
    tessera(
        "merge", *shards("encode", count, tmp_path / "parts", *options), "-o", tmp_path / "merged" / "out"
    )
    assert contents(tmp_path / "merged") == contents(tmp_path / "one") != {}


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("name", FORMATS)
def test_merged_token_files_are_those_of_one_run(tmp_path, corpus, name, count):
    check_tokens(tmp_path, count, corpus, "-f", name, "--eos")


@pytest.mark.parametrize(
    "options",
    [
        *(f"-f {name} --file-tokens 4999" for name in FORMATS),
        "-f jsonl --offsets --bos --eos",
        "-f jsonl --offsets --file-tokens 4999",
        "-f npy --dtype u32",
        "-f megatron --dtype u32",
    ],
)
def test_numbered_files_offsets_and_wide_ids(tmp_path, corpus, options):
    check_tokens(tmp_path, 3, corpus, *options.split(), *([] if "--eos" in options else ["--no-eos"]))


@pytest.mark.parametrize("name", FORMATS)
def test_more_shards_than_documents(tmp_path, name):
    (tmp_path / "two.txt").write_text("Hello world\nHello\n")
    check_tokens(tmp_path, 5, tmp_path / "two.txt", "--lines", "--no-eos", "-f", name)


def test_parts_are_named_by_file_or_by_manifest(tmp_path):
    (tmp_path / "two.txt").write_text("Hello world\nHello world\n")
    parts = tmp_path / "parts"
    shards("encode", 2, parts, tmp_path / "two.txt", "--lines", "--eos", "-o", parts / "p{shard}.bin")
    ids = np.array([15496, 995, 50256], "<u2").tobytes()
    assert (parts / "p00001.bin").read_bytes() == ids
    manifest = json.loads((parts / "p00001.bin.manifest.json").read_text())
    assert (manifest["version"], manifest["shard"], manifest["shards"], manifest["tokens"]) == (3, 1, 2, 3)
    assert [(file["name"], file["bytes"]) for file in manifest["files"]] == [("p00001.bin", 6)]

    moved = parts.rename(tmp_path / "moved")
    assert tessera("merge", *moved.glob("*.bin")) == tessera("merge", *moved.glob("*.json")) == 2 * ids
    summary = tessera("merge", *moved.iterdir(), "-o", tmp_path / "out.bin", "--json")
    assert json.loads(summary) == {"tokens": 6, "documents": 2, "bytes": 22}
    assert "which is bin" in refused("merge", *moved.iterdir(), "-o", tmp_path / "out.npy", code=2)
    assert "also an input" in refused("merge", *moved.glob("*.json"), "-o", moved / "p00000.bin", code=2)


@pytest.mark.parametrize("count", COUNTS)
def test_merged_counts(tmp_path, corpus, count):
    inputs = [corpus, corpus / "d.jsonl"]
    parts = shards("count", count, tmp_path, *inputs)
    assert tessera("merge", *parts) == tessera("count", *inputs)
    assert tessera("merge", *parts, "--json") == tessera("count", *inputs, "--json")


@pytest.mark.parametrize(("count", "columns"), [*((n, 1) for n in COUNTS), (1, 2), (1, 3), (1, 7), (2, 2)])
def test_merged_scores(tmp_path, count, columns):
    options, losses = write_head(tmp_path)
    options += ["--z-loss", 0.01, "--label-smoothing", 0.1]
    parts = shards("score", count, tmp_path / "parts", *options, columns=columns)
    merged = tessera("merge", *parts, "--json", "--per-token", tmp_path / "nll.npy")
    assert json.loads(merged) == agrees(tessera("score", *options, "--json"))
    assert np.load(tmp_path / "nll.npy") == pytest.approx(losses, abs=5e-4)


def test_more_shards_than_rows_or_vocabulary(tmp_path):
    logits = np.log(np.array([[0.25, 0.75]], "f4"))
    batches = [
        save_safetensors(tmp_path / f"{i}.safetensors", logits=logits[:rows], targets=np.ones(rows, int))
        for i, rows in enumerate([0, 1, 0, 1, 0])
    ]
    merged = json.loads(
        tessera("merge", *shards("score", 3, tmp_path / "parts", *batches, columns=3), "--json")
    )
    assert (merged["tokens"], merged["accuracy"], merged["perplexity"]) == (2, 1, pytest.approx(4 / 3))


def test_ranks_cross_vocabulary_shards(tmp_path):
    options, _ = write_head(tmp_path)
    debug = ["--debug-file", tmp_path / "rows.jsonl"]

    def ranks():
        rows = map(json.loads, debug[1].read_text().splitlines())
        return [(row["id"], row["rank"], [best["id"] for best in row["top"] or []]) for row in rows]

    parts = shards("score", 2, tmp_path / "parts", *options, *debug, columns=2)
    tessera("merge", *parts, *debug)
    merged = ranks()
    tessera("score", *options, *debug)
    assert merged == ranks() and len(merged) == 111
    assert "no ranks" in refused("merge", *shards("score", 1, tmp_path / "plain", *options), *debug, code=2)


def check_eval(tmp_path, count, *options):
    results = tmp_path / "results"
    results.mkdir()
    outputs = ["--json", "--per-document", results / "documents.jsonl", "--debug-file", results / "rows.tsv"]
    parts = shards("eval", count, tmp_path / "parts", *options, *outputs)
    merged = tessera("merge", *parts, *outputs), contents(results)
    assert merged == (tessera("eval", *options, *outputs), contents(results))
    return parts


@pytest.mark.parametrize("count", COUNTS)
def test_one_long_document_is_shared_out_by_window(tmp_path, count):
    model = TinyModel(tmp_path / "model")
    ids = [i * i % 97 for i in range(16 * 21)]
    (tmp_path / "ids.txt").write_bytes(id_lines([ids]))
    parts = check_eval(tmp_path, count, "--model", model.folder, "--ids", tmp_path / "ids.txt")
    sizes = [part.stat().st_size for part in parts]
    assert max(sizes) < 1.5 * min(sizes)
    shutil.rmtree(model.folder)
    summary = json.loads(tessera("merge", *parts, "--json"))
    assert summary["mean_nll"] == pytest.approx(np.mean(model.rolling_losses(ids, 16)), abs=2e-3)


@pytest.mark.parametrize(
    "record",
    [
        {"text": "The tide went out at noon, and came back with the boats"},
        {"context": "The tide", "continuation": " went out"},
        {"context": "The tide", "choices": ["rose", "went out"], "label": 1},
    ],
)
def test_merged_protocols(tmp_path, record):
    model = TinyModel(tmp_path / "model", vocab_size=50257, n_embd=2, n_positions=8)
    (tmp_path / "in.jsonl").write_text(f"{json.dumps(record)}\n" * 2)
    check_eval(tmp_path, 3, "--model", model.folder, "-t", "gpt2", tmp_path / "in.jsonl")


@pytest.fixture(params=["encode", "count"])
def command(request):
    """One whose parts have manifests, and one whose parts are part files."""
    return request.param


@pytest.fixture
def text(tmp_path):
    (tmp_path / "in.txt").write_text("".join(f"line {i}\n" for i in range(10, 40)))
    return [tmp_path / "in.txt", "--lines"]


def three_parts(command, folder, *options):
    return sorted(part for part in shards(command, 3, folder, *options) if not part.suffix)


def test_bad_sets_of_parts_are_refused_by_name(tmp_path, command, text):
    first, second, third = three_parts(command, tmp_path / "parts", *text)

    def error(*parts):
        message = refused("merge", *parts, "-o", tmp_path / "out")
        assert not (tmp_path / "out").exists()
        return message.removeprefix("tessera: error: ")

    assert "missing: --shard 1/3;" in error(first, third)
    assert error(first, second, second, third).startswith(str(second))
    copy = shutil.copytree(tmp_path / "parts", tmp_path / "copy") / second.name
    assert error(first, second, copy, third).startswith(str(copy))
    assert "doubles" in error(first, second, copy, third)

    def is_foreign(cause, parts):
        message = error(parts[0], second, third)
        return message.startswith(str(parts[0])) and cause in message

    assert is_foreign("other options", three_parts(command, tmp_path / "eos", *text, "--eos"))
    assert is_foreign("another number", shards(command, 1, tmp_path / "whole", *text))
    other = "count" if command == "encode" else "encode"
    assert is_foreign("another command", three_parts(other, tmp_path / "other", *text))
    text[0].write_text(text[0].read_text().replace("39", "93"))
    assert is_foreign("other inputs", three_parts(command, tmp_path / "edited", *text))
    assert error(first, second, text[0]).startswith(f"{text[0]}: neither")

    whole = second.read_bytes()
    for size in (0, 3, len(whole) // 2, len(whole) - 1):
        second.write_bytes(whole[:size])
        assert error(first, second, third).startswith(str(second)) and "truncated" in error(
            first, second, third
        )
    second.write_bytes(whole[:-30] + bytes([whole[-30] ^ 1]) + whole[-29:])
    assert error(first, second, third).startswith(str(second))


def test_later_formats_and_broken_manifests_are_refused(tmp_path, text):
    (part,) = shards("count", 1, tmp_path / "count", *text)
    part.write_bytes(b"TESSPART\5" + part.read_bytes()[9:])
    assert "format version 5" in refused("merge", part)
    manifest, _ = shards("encode", 1, tmp_path / "encode", *text)
    whole = manifest.read_text()
    for broken, cause in [
        (whole.replace('"version": 3', '"version": 4'), "format version 4"),
        (whole.replace('"shards": 1', '"shards": 0'), "damaged"),
        (whole.replace('"part-', '"../encode/part-'), "damaged"),
        (whole[:100], "truncated"),
        ("[" * 100000 + "]" * 100000, "128 levels"),
    ]:
        manifest.write_text(broken)
        assert cause in refused("merge", manifest)


def test_a_fingerprint_holds_across_mount_points(tmp_path):
    parts = []
    for index in range(2):
        mount = tmp_path / f"mount{index}"
        mount.mkdir()
        options, losses = write_head(mount, vocabulary=20000)  # too large to be read whole
        os.utime(mount / "weights.npy", (index, index))
        parts.append(mount / "part")
        tessera("score", *options, "--vocab-shard", f"{index}/2", "-o", parts[-1], "-j", index + 1)
    assert json.loads(tessera("merge", *parts, "--json"))["sum_nll"] == pytest.approx(losses.sum())


def test_resume_redoes_only_what_changed(tmp_path, command, text):
    part = tmp_path / "part"

    def works(*options, shard="0/2"):
        before = part.stat().st_ino if part.exists() else None
        tessera(command, *text, *options, "--shard", shard, "--resume", "-o", part)
        return part.stat().st_ino != before

    assert works() and not works() and not works("-j", 1)
    assert works("--eos") and works(shard="1/2") and works()
    os.utime(text[0], (1, 1))
    assert not works()
    part.write_bytes(part.read_bytes()[:-1])
    assert works() and not works()

    # An edit that keeps the size, and lies between the samples.
    text[0].write_bytes(b"a line of text\n" * 200000)
    assert works() and not works()
    text[0].write_bytes(b"a line of text\n" * 10000 + b"a line of TEXT\n" + b"a line of text\n" * 189999)
    assert works()


def test_every_option_that_can_change_the_result_tells_runs_apart(tmp_path, text):
    def part(name, shard, *options):
        tessera("count", *text, "--shard", shard, "-o", tmp_path / name, *options)
        return tmp_path / name

    first = part("first", "0/2")
    tessera("merge", first, part("same", "1/2", "-t", "gpt2", "--json", "--chunk-bytes", 50, "-j", 1))
    for options in ["--strip"], ["--bos-id", 1], ["--special", "<a>=50300"], ["--invalid-utf8", "replace"]:
        assert "other options" in refused("merge", first, part("other", "1/2", *options))


def test_resume_without_shards(tmp_path, text):
    options = ["encode", *text, "--no-eos", "--file-tokens", 50, "--resume", "-o", tmp_path / "out.bin"]
    tessera(*options)
    assert b"already done" in run(*options).stderr
    (tmp_path / "out_000001.bin").unlink()
    tessera(*options)
    assert (tmp_path / "out_000001.bin").stat().st_size == 20


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        *(
            (f"count --text a -o part --shard={bad}", "is no shard")
            for bad in ["2/2", "0/0", "1", "-1/2", "0/2x"]
        ),
        ("count --text a --shard 0/2", "name it with -o"),
        ("count --shard 0/2 -o part", "only files"),
        ("score --shard 0/2 -o part", "only files"),
        ("count --text a --resume", "add --shard"),
        ("encode --text a --resume", "with -o"),
        ("score --vocab-ranks 2", "tessera-mpi"),
        ("merge", "nothing to merge"),
    ],
)
def test_wrong_command_lines(tmp_path, words, cause):
    assert cause in refused(*words.split(), code=2, cwd=tmp_path)
    assert contents(tmp_path) == {}
