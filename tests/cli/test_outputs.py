"""No command writes over a file that it reads, or gives two outputs one name."""

import numpy as np
import pytest
from support import refused, tessera
from tiny_model import TinyModel

SCORE = "score --logits logits.npy --targets targets.npy"
EVAL = "eval --model model --ids ids"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("text", "ids", "more", "labels"):
        (tmp_path / name).write_text("1\n")
    np.save("logits.npy", np.zeros((2, 5), np.float32))
    np.save("targets.npy", np.array([1, 2]))
    TinyModel(tmp_path / "model")
    for command in ("count text", "encode text", SCORE, EVAL):
        tessera(*command.split(), "--shard", "0/1", "-o", command.split()[0] + ".part")
    return lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "words",
    [
        "encode text -o text",
        "encode text --labels labels -o labels",
        "count text -o ./text",
        "count text --shard 0/2 -o text",
        "decode ids -o ids",
        "decode --columns 1 ids -o ids",
        "dump text --labels labels -o labels",
        "dump --ids ids -o ids",
        "compare --predictions ids --targets ids --sources more -o more",
        f"{SCORE} -o logits.npy",
        f"{SCORE} --per-token targets.npy",
        f"{SCORE} --debug-file labels --labels labels",
        f"{SCORE} --shard 0/2 -o targets.npy",
        f"{EVAL} --per-document ids",
        f"{EVAL} --debug-file model/config.json",
        "merge count.part -o count.part",
        "merge encode.part -o encode.part",
        "merge score.part --per-token score.part",
        "merge eval.part --per-document eval.part",
    ],
)
def test_an_output_is_never_an_input(files, words):
    before = files()
    assert "also an input" in refused(*words.split(), code=2)
    assert files() == before


@pytest.mark.parametrize("command", [SCORE, EVAL, "merge score.part", "merge eval.part"])
def test_two_outputs_cannot_have_one_name(files, command):
    before = files()
    assert "two outputs" in refused(*command.split(), "-o", "out", "--per-document", "./out", code=2)
    assert files() == before
