"""Outputs behind descriptors and pipes, and standard streams that are closed."""

import json
import os
import subprocess

import numpy as np
import pytest
from support import TESSERA, refused, tessera
from tiny_model import TinyModel

HELLO = '"$T" encode --text Hello'


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(script):
        command = ["bash", "-o", "pipefail", "-c", script]
        return subprocess.run(command, env={**os.environ, "T": TESSERA}, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    "words",
    [
        "/dev/stdout >>log",
        "/dev/stderr 2>>log",
        "/dev/fd/1 >>log",
        "/dev/fd/2 2>>log",
        "/dev/fd/3 3>>log",
        "/dev//fd/./3 3>>log",
        "/dev/../dev/fd/3 3>>log",
        "/proc/self/fd/3 3>>log",
        "/proc/self/fd/1 >>log",
        "/proc/thread-self/fd/3 3>>log",
        "/proc/$$/fd/7",
        "link 3>>log",
        "folder/3 3>>log",
    ],
)
def test_a_log_behind_a_descriptor_is_added_to(tmp_path, shell, words):
    prepare = "echo keep >log; exec 7>>log; ln -s /dev/fd/3 link; ln -s /dev/fd folder"
    assert shell(f"{prepare}; {HELLO} -o {words} && echo more >&7").returncode == 0
    assert (tmp_path / "log").read_text() == "keep\n15496\nmore\n"


def test_a_descriptor_is_written_where_the_shell_left_off(tmp_path, shell):
    shell(f"exec 3>log; echo keep >&3; {HELLO} -o /dev/fd/3; echo more >&3")
    assert (tmp_path / "log").read_text() == "keep\n15496\nmore\n"


def test_a_file_behind_another_descriptor_is_replaced_whole(tmp_path):
    path = tmp_path / "ids"
    path.write_text("1 2 3 4 5 6 7\n")
    with path.open("r+") as file:
        tessera("encode", "--text", "Hello", "-o", f"/dev/fd/{file.fileno()}", pass_fds=[file.fileno()])
    assert path.read_text() == "15496\n"


@pytest.mark.parametrize("number", range(3, 7))
def test_a_descriptor_that_the_caller_did_not_open_is_refused(tmp_path, number):
    np.save(tmp_path / "logits.npy", np.zeros((2, 5), np.float32))
    np.save(tmp_path / "targets.npy", np.array([1, 2]))
    words = f"score --logits logits.npy --targets targets.npy -o sum --per-document /dev/fd/{number}"
    assert "Bad file descriptor" in refused(*words.split(), cwd=tmp_path)
    assert not (tmp_path / "sum").exists()


@pytest.mark.parametrize("closed", ["2>&-", ">&- 2>&-", "<&- 2>&-", "<&- >&- 2>&-"])
def test_a_warning_never_lands_in_an_output(tmp_path, shell, closed):
    (tmp_path / "special.txt").write_text("a<|endoftext|>")
    assert "warning" in shell('"$T" encode special.txt -o open.bin').stderr
    assert shell(f'"$T" encode special.txt -o closed.bin {closed}').returncode == 0
    assert np.fromfile("closed.bin", "<u2").tolist() == [64, 27, 91, 437, 1659, 5239, 91, 29]


@pytest.mark.parametrize("script", [f"{HELLO} >&-", '"$T" encode -o out <&-'])
def test_using_a_closed_stream_is_an_error(tmp_path, shell, script):
    result = shell(script)
    assert result.returncode == 1 and "Bad file descriptor" in result.stderr
    assert not (tmp_path / "out").exists()


def test_standard_output_cannot_lead_to_a_named_output(tmp_path, shell):
    TinyModel(tmp_path / "model")
    result = shell('echo 1 2 3 | "$T" eval --model model --ids --per-document out >out')
    assert result.returncode == 2 and "two outputs" in result.stderr


@pytest.mark.parametrize(
    "words", ["--debug-file - -o sum.json | head -1", "--debug-file >(head -1) >sum.json"]
)
def test_other_outputs_are_finished_after_a_pipe_closes(tmp_path, shell, words):
    TinyModel(tmp_path / "model")
    (tmp_path / "ids").write_text("1 2 3 4\n" * 3000)
    (tmp_path / "sum.json").write_text("old")
    result = shell(f'"$T" eval --model model --ids ids --json {words}')
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads((tmp_path / "sum.json").read_text())["tokens"] == 12000


def test_a_run_ends_when_its_only_reader_goes(shell):
    result = shell('timeout 60 "$T" encode --lines < <(yes Hello) | head -1')
    assert (result.returncode, result.stdout, result.stderr) == (0, "15496\n", "")
