"""The files that `score` reads and writes, and what it says when they are wrong."""

import json
import os
import pickle
import struct
import zipfile

import numpy as np
import pytest
from arrays import as_options, exact, plain_nll, safetensors_bytes, save_safetensors
from support import refused, run, tessera

LOGITS = np.float32([[1, 2, 3], [4, 5, 9]])
BYTE = {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}
MEAN = pytest.approx((0.407606 + 0.024745) / 2, abs=1e-6)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    as_options(tmp_path, logits=LOGITS, targets=[2, 2], hidden=np.ones((2, 4)), weights=np.ones((3, 4)))
    return tmp_path


def summary(*args, **options):
    return json.loads(tessera("score", "--json", *args, **options))


def json_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_summary_for_people():
    lines = tessera("score", "--logits", "logits.npy", "--targets", "targets.npy").decode().splitlines()
    fields = dict(line.split() for line in lines)
    assert list(fields) == ["tokens", "sum_nll", "mean_nll", "stderr", "perplexity", "accuracy", "loss"]
    assert (fields["tokens"], float(fields["mean_nll"])) == ("2", MEAN)


def test_batches_of_different_lengths(folder):
    random = np.random.default_rng(0)
    weights = random.normal(size=(11, 6))
    save_safetensors(folder / "head.safetensors", **{"lm_head.weight": weights, "other": [1]})
    expected = np.zeros((6, 9))
    for index, length in enumerate([5, 9, 3]):
        hidden, labels = random.normal(size=(2, length, 6)), random.integers(0, 11, (2, length))
        expected[2 * index : 2 * index + 2, 1:length] = plain_nll(hidden[:, :-1] @ weights.T, labels[:, 1:])
        if index == 1:
            np.savez_compressed("batch-1.npz", hidden=hidden, targets=labels)
        else:
            save_safetensors(folder / f"batch-{index}.safetensors", hidden=hidden, labels=labels)
    outputs = ["--per-token", "nll.npy", "--per-document", "documents.jsonl"]
    result = summary(
        "--weights",
        "head.safetensors",
        *sorted(folder.glob("batch-*")),
        "--shift",
        "--precision",
        "f32",
        *outputs,
    )
    assert (result["tokens"], result["sum_nll"]) == (28, pytest.approx(expected.sum()))
    assert np.load("nll.npy") == pytest.approx(expected, abs=1e-5)
    documents = json_lines(folder / "documents.jsonl")
    assert [d["doc"] for d in documents] == list(range(6))
    assert [d["sum_nll"] for d in documents] == pytest.approx(expected.sum(1), abs=1e-5)


def test_sequences_longer_than_a_piece_of_work(folder):
    random = np.random.default_rng(1)
    logits, targets = random.normal(size=(3, 5000, 3)).astype(np.float32), random.integers(0, 3, (3, 5000))
    outputs = ["--per-document", "documents.jsonl", "--debug-file", "debug.jsonl"]
    summary(*as_options(folder, logits=logits, targets=targets), "--shift", *outputs)
    expected = plain_nll(exact(logits)[:, :-1], targets[:, 1:])
    assert [d["sum_nll"] for d in json_lines(folder / "documents.jsonl")] == pytest.approx(expected.sum(1))
    places = [(row["doc"], row["index"]) for row in json_lines(folder / "debug.jsonl")]
    assert places == [(doc, index) for doc in range(3) for index in range(5000)]


@pytest.mark.parametrize("name, scored", [("mask", [0, 0, 1, 1, 0]), ("attention_mask", [0, 0, 0, 1, 0])])
def test_an_attention_mask_also_applies_where_the_prediction_is_made(folder, name, scored):
    mask = np.array([[0, 0, 1, 1, 0]])
    np.savez("batch.npz", logits=np.zeros((1, 5, 2)), labels=np.ones((1, 5), int), **{name: mask})
    np.save(f"{name}.npy", mask)
    named = ["--logits", "batch.npz", "--targets", "batch.npz", "--mask"]
    for source in (["batch.npz"], [*named, f"batch.npz:{name}"], [*named, f"{name}.npy"]):
        summary(*source, "--shift", "--per-token", "nll.npy")
        assert (np.load("nll.npy") != 0).tolist() == [scored]


def test_ignore_index_may_be_a_real_token():
    np.save("targets.npy", [0, 2])
    assert summary("--logits", "logits.npy", "--targets", "targets.npy", "--ignore-index", 0)["tokens"] == 1


def test_standard_input_and_colons(folder):
    batch = save_safetensors(
        folder / "12:30.safetensors", **{"logits": LOGITS, "labels": [2, 2], "a:b": [2, 2]}
    )
    assert summary(stdin=batch.read_bytes())["mean_nll"] == MEAN
    assert summary("--logits", "-", "--targets=-:labels", stdin=batch.read_bytes())["mean_nll"] == MEAN
    assert summary("--logits", batch, "--targets", f"{batch}:a:b")["mean_nll"] == MEAN


def test_zip64_and_members_too_large_to_inflate_in_memory(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    np.savez_compressed("batch.npz", labels=np.zeros(5, int), logits=np.zeros((5, 1_000_000), np.float32))
    assert summary("batch.npz")["mean_nll"] == pytest.approx(13.815511)
    assert "TMPDIR" in refused("score", "batch.npz", env={"TMPDIR": "absent"})


def test_debug_file_shows_text_and_scores(folder):
    ids = np.array([15496, 995, -100, 0])
    logits = np.zeros((4, 50257), np.float32)
    logits[0, [995, 11]] = 20, 21
    arrays = [*as_options(folder, logits=logits, targets=ids), "--shift"]
    assert run("score", *arrays, "--debug-file", "debug.jsonl", "--top-k", 2).stderr == b""
    rows = json_lines(folder / "debug.jsonl")
    assert [(r["index"], r["text"], r["rank"]) for r in rows] == [
        (0, "Hello", None),
        (1, " world", 2),
        (3, "!", 1),
    ]
    assert [guess["text"] for guess in rows[1]["top"]] == [",", " world"]
    for name in ("debug.tsv", "debug.html", "debug.txt"):
        summary(*arrays, "--debug-file", name)
        assert "world" in (folder / name).read_text()


def test_debug_file_needs_a_tokenizer_that_names_the_targets(folder):
    arrays = as_options(folder, logits=np.zeros((2, 60000), np.float16), targets=[5, 59999])
    error = refused("score", *arrays, "-t", "gpt2", "--debug-file", "debug.tsv")
    assert "row 1: the tokenizer has no token 59999" in error
    assert not (folder / "debug.tsv").exists()


@pytest.mark.parametrize(("options", "text"), [([], "<995>"), (["--vocab-size", 50257], " world")])
def test_only_a_vocabulary_of_gpt2s_size_shows_as_its_text(folder, options, text):
    """Pythia's output layer has 50,304 rows, and so has nanoGPT's."""
    arrays = as_options(folder, logits=np.zeros((1, 50304), np.float16), targets=[995])
    summary(*arrays, *options, "--debug-file", "debug.jsonl")
    assert [row["text"] for row in json_lines(folder / "debug.jsonl")] == [text]


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("--logits logits.npy", "add --targets"),
        ("--hidden hidden.npy --targets targets.npy", "add --weights"),
        ("--logits logits.npy --hidden hidden.npy --targets targets.npy", "give one"),
        ("--logits logits.npy --bias logits.npy --targets targets.npy", "add --weights"),
        ("--logits logits.npy --targets targets.npy --shift --no-shift", "give one"),
        ("--logits logits.npy --targets targets.npy --vocab-tile 0", "--vocab-tile"),
        ("--logits logits.npy --targets targets.npy --softcap nan", "--softcap"),
        ("--logits logits.npy --targets targets.npy --label-smoothing 2", "--label-smoothing"),
        ("--logits logits.npy --targets targets.npy --per-token x --per-document ./x", "two outputs"),
        ("batch.npz --shift", "add --weights"),
        ("batch.npz --weights weights.npy", "add --shift"),
        ("batch.npz --targets targets.npy", "go with --logits or --hidden"),
    ],
)
def test_wrong_command_lines(arguments, words):
    np.savez("batch.npz", hidden=np.ones((1, 2, 4)), labels=[[0, 1]])
    assert words in refused("score", *arguments.split(), code=2)


@pytest.mark.parametrize(
    "arrays, words",
    [
        ({"targets": [1, 1, 1]}, "targets.npy: the shape [3] does not match the rows of"),
        ({"targets": [1.0, 1.0]}, "targets must be integers, not f64"),
        ({"hidden": np.ones((2, 4), int)}, "must be f32, f16, bf16 or f64, not i64"),
        ({"hidden": np.ones((1, 1, 2, 4))}, "reshape"),
        ({"hidden": np.ones((2, 4), complex)}, "'<c16' is not supported"),
        ({"hidden": np.zeros(2, "f4,f4")}, "holds records"),
        ({"hidden": np.array([{}, {}])}, "pickled Python objects"),
        ({"weights": np.ones((3, 5))}, "[3, 5] is neither [V, 4] nor [4, V]"),
        ({"weights": np.ones((0, 4))}, "a vocabulary of 0 entries"),
        ({"bias": np.ones(2)}, "[2] is not [3]"),
        ({"mask": [1]}, "one mask value for each target"),
        ({"mask": [0, -np.inf]}, "row 1: the mask holds -inf"),
    ],
)
def test_arrays_that_do_not_fit(folder, arrays, words):
    good = {"hidden": np.ones((2, 4)), "weights": np.ones((3, 4)), "targets": [2, 2]}
    assert words in refused("score", *as_options(folder, **{**good, **arrays}))


def npy_bytes(shape):
    text = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text


def one_tensor(**changes):
    return safetensors_bytes(
        {"x": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24], **changes}}, bytes(24)
    )


@pytest.mark.parametrize(
    "content, words",
    [
        (b"", "it is empty"),
        (b"1,2,3\n4,5,9\n", "not an npy, npz or safetensors file"),
        (pickle.dumps([1, 2]), "pickle"),
        (npy_bytes((2, 10**12)), "truncated"),
        (npy_bytes((2**40, 2**40)), "impossible size"),
        (npy_bytes((-2, 3)), "bad shape"),
        ((npy_bytes((2, 3)) + bytes(24)) * 2, "a second array follows"),
        (npy_bytes("(2 3)") + bytes(24), "lacks a ','"),
        (npy_bytes((2, 3)).replace(b"\x01\x00", b"\x01\x01", 1) + bytes(24), "version 1.1"),
        (npy_bytes((2, 3)).replace(b"'descr': '<f4',", b" " * 15) + bytes(24), "lacks the type"),
        (npy_bytes((2, 3))[:-1] + bytes(25), "runs on into the data"),
        (struct.pack("<Q", 2**40) + b"{}", "claims"),
        (one_tensor(shape=[2, 4]), "does not take 24 bytes"),
        (one_tensor(shape=[2**62 + 2, 3]), "does not take 24 bytes"),
        (one_tensor(shape=[2, "3"]), "no valid shape"),
        (one_tensor(data_offsets=[24, 0]), "bad byte range"),
        (one_tensor(shape=[5], data_offsets=[4, 24]), "byte 0 of the data is in no array"),
        (one_tensor() * 2, "byte 24 of the data is in no array"),
        (safetensors_bytes(dict.fromkeys("xy", BYTE), b"1"), "byte 0 of the data is in two arrays"),
        (struct.pack("<Q", 10**6) + b'{"x":'.ljust(10**6, b"["), "128 levels"),
        (one_tensor(dtype="F8_E4M3", shape=[2, 12]), "F8_E4M3 is not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_arrays(folder, content, words):
    (folder / "bad").write_bytes(content)
    error = refused("score", "--logits", "bad", "--targets", "targets.npy")
    assert "error: bad" in error and words in error and "; " in error


@pytest.mark.parametrize("order, end", [(b" " * 23, b"}   "), (b"'fortran_order': False,", b"} #c")])
def test_npy_headers_of_other_writers(folder, order, end):
    header = npy_bytes("(2, 3)   ").replace(b"'fortran_order': False,", order).replace(b"   }", end)
    (folder / "zeros").write_bytes(header + bytes(24))
    np.save(folder / "two.npy", [0, 2])
    summary = json.loads(tessera("score", "--logits", "zeros", "--targets", "two.npy", "--json"))
    assert summary["mean_nll"] == pytest.approx(np.log(3))


def test_a_pickle_is_never_run(folder):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(folder / "ran"),)

    with zipfile.ZipFile("batch.pt", "w") as archive:
        archive.writestr("batch/data.pkl", pickle.dumps(MakesFolder()))
    assert "safetensors.torch.save_file" in refused("score", "batch.pt")
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("name", ["logits.npy", "plain.npz", "deflated.npz", "x.safetensors"])
def test_truncation_anywhere_is_refused(folder, name):
    np.savez("plain.npz", LOGITS)
    np.savez_compressed("deflated.npz", LOGITS)
    save_safetensors(folder / "x.safetensors", x=LOGITS)
    whole = (folder / name).read_bytes()
    assert summary("--logits", name, "--targets", "targets.npy")["mean_nll"] == MEAN
    for size in range(len(whole) - 1, 0, -11):
        assert "standard input" in refused(
            "score", "--logits", "-", "--targets", "targets.npy", stdin=whole[:size]
        )


def test_a_safetensors_header_may_start_with_blanks_and_hold_brackets_and_empty_arrays():
    header = {
        "__metadata__": {"note": '"' + "[" * 200},
        "logits": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]},
        "unused": {"dtype": "F32", "shape": [0], "data_offsets": [0, 0]},
    }
    text = b" \n" + json.dumps(header).encode()
    file = struct.pack("<Q", len(text)) + text + LOGITS.tobytes()
    assert summary("--logits", "-", "--targets", "targets.npy", stdin=file)["mean_nll"] == MEAN


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_flipped_bit_in_an_npz_is_refused(folder, save):
    save("x.npz", np.random.default_rng(0).normal(size=(2, 500)))
    damaged = bytearray((folder / "x.npz").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    assert "damaged" in refused("score", "--logits", "-", "--targets", "targets.npy", stdin=bytes(damaged))


def test_missing_files_and_names():
    np.savez("two.npz", a=LOGITS, b=LOGITS)
    targets = ["--targets", "targets.npy"]
    assert "absent.npy" in refused("score", "--logits", "absent.npy", *targets)
    assert "holds a, b; choose an array as two.npz:NAME" in refused("score", "--logits", "two.npz", *targets)
    assert "no array is named 'c'" in refused("score", "--logits", "two.npz:c", *targets)
    assert "needs 'targets' or 'labels'" in refused("score", "two.npz")
    assert "lower --vocab-size" in refused("score", "--logits", "logits.npy", *targets, "--vocab-size", 4)


def test_batches_of_two_models_are_refused():
    np.savez("a.npz", logits=np.ones((1, 3)), labels=[0])
    np.savez("b.npz", logits=np.ones((1, 4)), labels=[0])
    assert "b.npz:logits: the vocabulary has 4 entries, and 3" in refused("score", "a.npz", "b.npz")


def test_failures_leave_earlier_results_and_no_partial_output(folder):
    np.savez("good.npz", logits=LOGITS, labels=[2, 2])
    np.savez("bad.npz", logits=LOGITS * np.nan, labels=[2, 2])
    (folder / "nll.npy").write_text("earlier")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    outputs = ["--per-token", "nll.npy", "--debug-file", "debug.html"]
    assert "bad.npz:logits: row 0" in refused("score", "good.npz", "bad.npz", *outputs)
    assert "No space left" in refused("score", "good.npz", *outputs, "--per-document", "/dev/full")
    assert "No space left" in refused("score", "good.npz", *outputs, "-o", "/dev/full")
    assert run(
        "score", "--logits", "good.npz:logits", "--targets", "targets.npy", "--per-token", "good.npz"
    ).returncode
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
