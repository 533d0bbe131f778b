"""tessera-mpi under a real mpirun, on this machine alone: over shared memory and loopback."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from families import write_checkpoint
from sharded import agrees, contents, shards, write_corpus, write_head
from support import TESSERA, tessera
from tiny_model import TinyModel, id_lines

TESSERA_MPI = f"{TESSERA}-mpi"
MPIRUN = [
    *("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,vader"),
]
# Version 5 refuses to start if it is held to loopback, and on one host has no daemons to talk to.
if shutil.which("mpirun") and b"(Open MPI) 4." in subprocess.check_output(["mpirun", "--version"]):
    MPIRUN += ["--mca", "oob_tcp_if_include", "lo"]
    # SIGKILL at once, so that no clean-up can pass by being quick with SIGTERM.
    MPIRUN += ["--mca", "odls_base_sigkill_timeout", "0"]

pytestmark = pytest.mark.skipif(
    not (os.path.exists(TESSERA_MPI) and shutil.which("mpirun")),
    reason="needs tessera-mpi and Open MPI's mpirun",
)


@pytest.fixture(autouse=True)
def without_leak_checks(monkeypatch):
    """Open MPI leaks in plug-ins that it unloads, so no suppression can name them."""
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")


def start(ranks, *args):
    command = [str(word) for word in (*MPIRUN, "-n", ranks, TESSERA_MPI, *args)]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def finish(job):
    """The exit code, the output and our own error lines."""
    try:
        output, messages = job.communicate(timeout=120)
    finally:
        job.terminate()
    return (
        job.returncode,
        output,
        [line for line in messages.decode().splitlines() if "tessera: error" in line],
    )


def on_ranks(ranks, *args):
    code, output, errors = finish(start(ranks, *args))
    assert code == 0, errors
    return output


def error_of(ranks, *args, code=1):
    exit_code, output, errors = finish(start(ranks, *args))
    assert (exit_code, output, len(errors)) == (code, b"", 1), errors
    return errors.pop()


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def test_only_tessera_mpi_links_mpi():
    assert b"libmpi" in subprocess.check_output(["ldd", TESSERA_MPI])
    assert b"libmpi" not in subprocess.check_output(["ldd", TESSERA])


@pytest.mark.parametrize(("ranks", "columns"), [(1, 1), (2, 2), (3, 1), (4, 2)])
def test_scores_are_those_of_merge(tmp_path, out, ranks, columns):
    options, losses = write_head(tmp_path)
    summary = on_ranks(
        ranks, "score", *options, "--vocab-ranks", columns, "--json", "--per-token", out / "nll.npy"
    )
    parts = shards("score", ranks // columns, tmp_path / "parts", *options, columns=columns)
    assert summary == tessera("merge", *parts, "--json")
    assert json.loads(summary) == agrees(tessera("score", *options, "--json"))
    assert np.load(out / "nll.npy") == pytest.approx(losses, abs=5e-4)


@pytest.mark.parametrize(("ranks", "more"), [(2, "-f npy"), (4, "-f megatron --file-tokens 20000")])
def test_token_files_are_those_of_one_run(tmp_path, out, ranks, more):
    options = ["encode", write_corpus(tmp_path / "corpus"), "--eos", *more.split(), "-o"]
    (tmp_path / "one").mkdir()
    tessera(*options, tmp_path / "one" / "tokens")
    on_ranks(ranks, *options, out / "tokens")
    assert contents(out) == contents(tmp_path / "one")


def test_rows_of_documents_are_those_of_one_run(tmp_path, out):
    options = ["encode", write_corpus(tmp_path / "corpus"), "--eos", "--per-document"]
    (tmp_path / "one").mkdir()
    tessera(*options, tmp_path / "one/rows.jsonl", "-o", tmp_path / "one/ids.bin")
    on_ranks(3, *options, out / "rows.jsonl", "-o", out / "ids.bin")
    assert contents(out) == contents(tmp_path / "one")


def test_count_eval_and_commands_without_shards(tmp_path):
    ids = tmp_path / "ids.txt"
    ids.write_bytes(id_lines([range(90), [], [5, 6]]))
    model, other = TinyModel(tmp_path / "model"), TinyModel(tmp_path / "other", seed=1).folder
    for words in (
        ["count", ids, "--lines"],
        ["eval", "--model", model.folder, "--ids", ids],
        ["eval", "--model", write_checkpoint(tmp_path / "gemma", "gemma2"), "--ids", ids],
        ["eval", "--model", model.folder, "--model", other, "--baseline", other, "--ids", ids],
        ["eval", "--model", model.folder, "--baseline", other, "--by", "layer", "--ids", ids],
        ["decode", ids],
    ):
        assert on_ranks(3, *words) == tessera(*words)


def test_an_error_on_one_rank_ends_the_job_and_resume_goes_on(tmp_path, out):
    records = tmp_path / "in.jsonl"
    good = '{"text": "Hello world"}\n'
    records.write_text(good * 29 + "{broken\n")
    options = ["encode", records, "-o", out / "ids.txt"]
    assert "in.jsonl: line 30" in error_of(3, *options)
    assert contents(out) == {}

    records.write_text(good * 30)
    obstacle = out / "ids.txt.manifest.json"
    obstacle.mkdir()
    assert obstacle.name in error_of(3, *options, "--resume")
    obstacle.rmdir()
    assert not (out / "ids.txt").exists()
    resumed = start(3, *options, "--resume")
    assert resumed.communicate(timeout=120)[1].count(b"already done") == 3
    assert (out / "ids.txt").read_text() == "15496 995\n" * 30
    written = {path.name: path.stat().st_ino for path in out.iterdir()}
    assert sorted(written) == ["ids.txt", "ids.txt.manifest.json"]
    on_ranks(2, *options, "--resume")
    assert {path.name: path.stat().st_ino for path in out.iterdir()} == written


def test_ranks_at_work_remove_their_files_when_another_fails(tmp_path, out):
    slow = "".join(json.dumps({"text": "=" * (100_000 + i)}) + "\n" for i in range(200))
    (tmp_path / "a.jsonl").write_text(slow)
    (tmp_path / "b.jsonl").write_text('{"text": "a"}\n' * 1000 + "{broken\n" + slow)
    inputs = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"]
    error = error_of(2, "encode", *inputs, "--eos", "-j", 2, "--file-tokens", 1000, "-o", out / "ids.bin")
    assert "b.jsonl: line 1001" in error
    assert contents(out) == {}


def test_ranks_remove_their_parts_when_the_join_fails(tmp_path, out):
    (out / "ids_000001.bin").symlink_to("missing/folder/ids.bin")
    options = ["encode", write_corpus(tmp_path / "corpus"), "--eos", "--file-tokens", 20000, "--force"]
    assert "ids_000001.bin" in error_of(3, *options, "-o", out / "ids.bin")
    assert [path.name for path in out.iterdir()] == ["ids_000001.bin"]


def test_a_rank_that_never_answers_is_killed_after_the_others_have_cleaned_up(tmp_path, out):
    good = '{"text": "Hello world"}\n'
    (tmp_path / "in.jsonl").write_text(good * 29 + "{broken\n")
    pipe = out / ".ids.txt.00000.part"
    os.mkfifo(pipe)  # rank 0 waits for its reader, rank 1 finishes, and rank 2 fails
    assert "line 30" in error_of(3, "encode", tmp_path / "in.jsonl", "-o", out / "ids.txt")
    assert list(out.iterdir()) == [pipe]


def test_a_part_goes_if_its_manifest_cannot_be_written(out):
    (out / ".ids.txt.00001.part.manifest.json").symlink_to("/dev/full")
    assert "No space left" in error_of(2, "encode", "--text", "a", "-o", out / "ids.txt")
    assert [path.name for path in out.iterdir() if not path.is_symlink()] == []


def test_an_error_in_the_reduction_ends_the_job(tmp_path, out):
    options, _ = write_head(tmp_path)
    weights = np.load(tmp_path / "weights.npy")
    weights[-1] = np.nan
    np.save(tmp_path / "weights.npy", weights)
    assert "NaN" in error_of(4, "score", *options, "--vocab-ranks", 2, "--per-token", out / "nll.npy")
    assert contents(out) == {}


def test_ranks_must_fill_the_grid_and_see_the_same_files(tmp_path):
    options, _ = write_head(tmp_path)
    assert "does not divide" in error_of(3, "score", *options, "--vocab-ranks", 2, code=2)
    second_rank = [":", "-n", 1, TESSERA_MPI, "count", "--text", "b"]
    assert "rank 1: from a different run" in error_of(1, "count", "--text", "a", *second_rank)


def working_ranks(job, model):
    """The children of our mpirun that have opened the model."""
    children = [
        pid
        for task in Path(f"/proc/{job.pid}/task").iterdir()
        for pid in (task / "children").read_text().split()
    ]
    return [int(pid) for pid in children if str(model.folder) in Path(f"/proc/{pid}/maps").read_text()]


def test_a_killed_rank_ends_the_job(tmp_path, out):
    model = TinyModel(tmp_path / "model", n_positions=1024)
    (tmp_path / "ids.txt").write_bytes(id_lines([[1, 2, 3] * 20000]))
    long_run = ["--model", model.folder, "--ids", tmp_path / "ids.txt", "--stride", 1, "-j", 1]
    (out / "summary").write_text("earlier")
    job = start(2, "eval", *long_run, "-o", out / "summary", "--per-document", out / "documents.jsonl")
    try:
        while len(ranks := working_ranks(job, model)) < 2:
            assert job.poll() is None
            time.sleep(0.05)
        time.sleep(0.2)
        os.kill(ranks[-1], signal.SIGKILL)
    finally:
        code, _, _ = finish(job)
    assert code == 128 + signal.SIGKILL
    assert contents(out) == {"summary": b"earlier"}


def test_ranks_compare_with_a_baseline(tmp_path):
    options, _ = write_head(tmp_path)
    np.save(tmp_path / "other.npy", np.load(tmp_path / "hidden.npy") * 0.9)
    command = ["score", "--json", *options, "--baseline-hidden", tmp_path / "other.npy"]
    whole = json.loads(tessera(*command))
    assert whole["kl"] > 0
    assert json.loads(on_ranks(4, *command, "--vocab-ranks", 2)) == pytest.approx(whole, rel=2e-6, abs=2e-6)
