"""A run's outputs appear together or not at all, under failures, signals and races.

strace lists the system calls of a commit, and then breaks each of them in turn.
"""

import collections
import os
import re
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from support import TESSERA, refused, run, skip_under_sanitizers, tessera

# Each run is made once with the inputs called "old", and then with those called "new".
RUNS = {
    "single": "encode ../{0}.txt -o out/t.bin",
    "megatron": "encode ../{0}.txt -f megatron -o out/t",
    "numbered": "encode ../{0}.txt --file-tokens 2 --force -o out/t.bin",
    "shard": "encode ../{0}.txt --shard 0/1 -o out/t.bin",
    "score": "score ../{0}.npz --no-shift -o out/sum --per-token out/t.npy --per-document out/docs",
    "merge": "merge ../{0}.part -o out/sum --per-token out/t.npy",
}
CALLS = "%file,fsync,fdatasync,flock,close,getdents64,fstat"


@pytest.fixture
def work(tmp_path, monkeypatch):
    for name, text, target in [("old", "a b c d e", 1), ("new", "x y z", 2)]:
        (tmp_path / f"{name}.txt").write_text(text)
        np.savez(
            tmp_path / f"{name}.npz", logits=np.eye(3, dtype="f4"), targets=np.full(3, target) % [3, 3, 2]
        )
        tessera("score", f"{name}.npz", "--no-shift", "--shard", "0/1", "-o", f"{name}.part", cwd=tmp_path)
    (tmp_path / "work" / "out").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work" / "out"


def visible(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def hidden(folder):
    return [path.name for path in folder.glob(".*")]


def restore(folder, files):
    shutil.rmtree(folder)
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)


def result_of(words, folder):
    restore(folder, {})
    tessera(*words)
    return visible(folder)


def traced(words, *options):
    skip_under_sanitizers("they cannot run under strace")
    command = ["strace", "-o", "trace", *options, TESSERA, *words, "-j", "1"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    with open("trace") as trace:
        return result, trace.read().splitlines()


def calls_of_commit(words):
    """Each call from when the first file gets a hidden name, with its number among the calls of its kind."""
    seen = collections.Counter()
    calls = []
    for line in traced(words, "-e", f"trace={CALLS}")[1]:
        if name := re.match(r"(\w+)\(", line):
            seen[name[1]] += 1
            if calls or ".tessera-" in line:
                calls.append((name[1], seen[name[1]]))
    assert "rename" in dict(calls)
    return calls


def assert_readers_refuse(kind, folder):
    if kind == "numbered":
        first = min(folder.glob("t_*.bin"))
        assert str(first) in refused("decode", *sorted(folder.glob("t_*.bin")))
        with pytest.raises(ValueError, match="not a multiple"):
            np.memmap(first, "<u2", "r")
    else:
        needed = {"shard": "t.bin.manifest.json", "score": "sum", "merge": "sum"}.get(kind, "t.bin")
        assert not (folder / needed).exists()


@pytest.mark.parametrize("fault", ["error=EIO", "signal=SIGTERM", "signal=SIGKILL"])
@pytest.mark.parametrize("kind", RUNS)
def test_a_fault_at_every_call_of_a_commit(work, kind, fault):
    words = RUNS[kind].format("new").split()
    new = result_of(words, work)
    old = result_of(RUNS[kind].format("old").split(), work)
    assert all(old[name] != new[name] for name in new)
    outcomes = set()
    for call, number in calls_of_commit(words):
        restore(work, old)
        result, trace = traced(words, "-e", f"trace={call}", "-e", f"inject={call}:{fault}:when={number}")
        left = visible(work)
        outcomes.add("old" if left == old else "new" if left == new else "refused")
        if fault == "error=EIO":
            assert any("INJECTED" in line for line in trace)
            assert (result.returncode, left) in [(0, new), (1, old)], (call, number, result.stderr)
            assert result.stderr.count("\n") == result.returncode
            assert call == "unlink" or not hidden(work), (call, number)
        elif fault == "signal=SIGTERM":
            assert result.returncode == -signal.SIGTERM
            assert left in (old, new) and not hidden(work), (call, number)
        else:
            assert result.returncode == -signal.SIGKILL
            if left not in (old, new):
                assert_readers_refuse(kind, work)
            tessera(*words)
            assert visible(work) == new
            assert not [name for name in hidden(work) if name.endswith((".tmp", ".run"))], (call, number)
    assert {"old", "new"} <= outcomes


def test_only_a_dead_runs_files_are_cleared_away(tmp_path):
    words = ["encode", "--lines", "--eos", "--file-tokens", "1000", "--force", "-o", tmp_path / "a.bin"]
    with subprocess.Popen([TESSERA, *words], stdin=subprocess.PIPE, bufsize=0) as first:
        while len(list(tmp_path.glob(".tessera-*.tmp"))) < 2:
            first.stdin.write(b"one more line\n" * 1000)
        unfinished = set(tmp_path.glob(".tessera-*.tmp"))
        tessera(*words, stdin=b"a")
        assert unfinished <= set(tmp_path.iterdir())
        first.kill()
    tessera("encode", "--text", "a", "-o", tmp_path / "other.bin")
    assert unfinished <= set(tmp_path.iterdir())
    tessera(*words, stdin=b"a")
    assert not list(tmp_path.glob(".*"))


def test_numbered_files_that_a_killed_run_left_need_no_force(work):
    words = RUNS["numbered"].format("old").replace("--force", "").split()
    whole = result_of(words, work)
    restore(work, {})
    traced(words, "-e", "inject=rename:signal=SIGKILL:when=6")
    assert_readers_refuse("numbered", work)
    tessera(*words)
    assert visible(work) == whole
    assert "--force" in refused(*words)


@pytest.mark.parametrize("kind", RUNS)
def test_data_reaches_the_disk_before_what_vouches_for_it(work, kind):
    _, trace = traced(RUNS[kind].format("new").split(), "-y", "-e", "trace=fsync,rename")
    placed = [(i, m[1]) for i, line in enumerate(trace) if (m := re.match(r'rename\("(.*\.tmp)",', line))]
    synced = [(i, m[1]) for i, line in enumerate(trace) if (m := re.match(r"fsync\(\d+<(.*)>\)", line))]
    if kind == "single":
        assert not synced
        return
    data = {path for _, path in placed[kind == "numbered" :]}  # The first of those is the mark.
    assert len(data) > 1 and data <= {path for i, path in synced if i < placed[0][0]}
    folder_syncs = [i for i, path in synced if path == str(work.resolve())]
    assert placed[-2][0] < folder_syncs[0] < placed[-1][0] < folder_syncs[1]


@pytest.mark.parametrize(
    ("first", "second", "races"),
    [("megatron", "megatron", 200), ("numbered", "numbered", 50), ("single", "megatron", 50)],
)
def test_of_two_runs_at_once_one_wins_whole(work, first, second, races):
    skip_under_sanitizers("starting so many runs takes minutes")
    runs = [RUNS[first].format("old").split(), RUNS[second].format("new").split()]
    results = [result_of(words, work) for words in runs]
    for _ in range(races):
        processes = [subprocess.Popen([TESSERA, *words], stderr=subprocess.DEVNULL) for words in runs]
        assert [process.wait() for process in processes] == [0, 0]
        assert visible(work) in results and not hidden(work)


@pytest.mark.parametrize("force", [True, False])
def test_a_run_waits_for_a_commit_that_is_under_way(work, force):
    skip_under_sanitizers("they cannot run under strace")
    slow, quick = (
        RUNS["numbered"].replace("--force", "--force" * force).format(n).split() for n in ("old", "new")
    )
    expected = result_of(quick if force else slow, work)
    restore(work, {})
    delayed = ["strace", "-o", "trace", "-e", "inject=rename:delay_enter=500000:when=2", TESSERA]
    with subprocess.Popen([*delayed, *slow]) as process:
        while not visible(work) and process.poll() is None:
            time.sleep(0.005)
        assert run(*quick).returncode == (0 if force else 1)
    assert process.returncode == 0 and visible(work) == expected


@pytest.mark.parametrize("name", ["HUP", "TERM", "USR1", "USR2", "XCPU", "ALRM", "RTMIN"])
def test_a_signal_leaves_no_hidden_file(work, name):
    number = getattr(signal, "SIG" + name)
    command = [TESSERA, "encode", "--lines", "--eos", "--file-tokens", "100000", "-o", work / "t.bin"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, bufsize=0, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        while not hidden(work):
            process.stdin.write(b"a b c d\n" * 30000)
        process.send_signal(number)
        assert process.wait() == -number
    assert os.listdir(work) == []
