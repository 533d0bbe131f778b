"""A likely mistake gets one error that names the next step, and ordinary use passes in silence."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from support import ROOT, pyarrow, refused, tessera, warnings
from tiny_model import TinyModel

SCORE = "score --logits logits.npy --targets targets.npy"
COMPARE = "compare --predictions targets.npy --targets targets.npy"


@pytest.fixture
def folder(tmp_path):
    np.save(tmp_path / "logits.npy", np.zeros((2, 50257), np.float32))
    np.save(tmp_path / "targets.npy", [1, 2])
    return tmp_path


@pytest.mark.parametrize(
    ("command", "right", "wrong"),
    [
        ("encode --text a -o", "x.ids x.txt x.bin x x.2024", "x.safetensors x.PT x.json x.csv"),
        ("encode --text a -f llmc -o", "x.bin", "x.npy x.txt"),
        ("encode --text a -f megatron -o", "x x.jsonl", "x.bin"),
        ("pack targets.npy -o", "x.npy", "x.npz"),
        ("pack targets.npy --eos-id 2 --per-document", "x.jsonl", "x.csv"),
        ("decode targets.npy -o", "x.txt x.csv", "x.jsonl"),
        ("decode targets.npy --jsonl -o", "x.jsonl", "x.parquet"),
        ("count --text a -o", "x.txt", "x.json"),
        ("count --text a --json -o", "x.json x.jsonl", "x.csv"),
        ("dump --text a -o", "x.txt x.tsv x.html", "x.csv x.HTML x.json"),
        (f"{COMPARE} -f tsv -o", "x.tsv", "x.html"),
        (f"{SCORE} --per-document", "x.jsonl", "x.csv"),
        (f"{SCORE} --per-token", "x.npy", "x.tsv"),
        (f"{SCORE} --debug-file", "x.html x.log", "x.xlsx"),
    ],
)
def test_an_output_under_another_formats_name(folder, command, right, wrong):
    for name in right.split():
        assert warnings(*command.split(), name, cwd=folder) == ""
    for name in wrong.split():
        assert f"error: wrong-{name}: " in refused(*command.split(), f"wrong-{name}", cwd=folder, code=2)
    assert not list(folder.glob("wrong-*"))


def test_merged_outputs_are_held_to_their_names_too(folder):
    for command, name in ("count", "x.json"), ("encode", "x.safetensors"):
        (folder / "in.txt").write_text("a")
        assert warnings(command, "in.txt", "--shard", "0/1", "-o", command, cwd=folder) == ""
        assert "suggests" in refused("merge", command, "-o", name, cwd=folder, code=2)
        assert not (folder / name).exists()


@pytest.mark.parametrize("split", ["train", "0.9", "98,1,1", "train_sft", "test[:10%]"])
def test_split_taken_for_a_datasets(split):
    assert "--dataset-split" in refused("encode", "--text", "a train", "--split", split, code=2)
    assert warnings("encode", "--text", "a train", "--split", split, "--two-stage") == ""


def test_an_ordinary_split_gets_no_warning():
    for split in ",", r"\s+", "[ :]+", "_", "a|b":
        assert warnings("encode", "--text", "a train", "--split", split) == ""


@pytest.mark.parametrize(
    ("name", "content"), [("a.jsonl", '{"text": "a", "id": "%s"}'), ("a.csv", "text,id\na,%s")]
)
def test_kept_fields_cannot_act_on_a_terminal(tmp_path, name, content):
    (tmp_path / name).write_text(content % "\u202e\x9b2J")
    output = tessera("count", tmp_path / name, "--keep", "id", "--per-document", "-", "-o", tmp_path / "out")
    assert output.isascii() and json.loads(output)["id"] == "\u202e\x9b2J"


def test_json_escapes_direction_overrides_in_names(tmp_path):
    (path := tmp_path / "a\u202eb\x9b.txt").write_text("a")
    output = tessera("count", path, "--json")
    assert output.isascii() and json.loads(output)["files"][0]["path"] == str(path)


@pytest.mark.parametrize(
    "setting",
    [
        "HF_HOME=~/hf",
        "HF_HOME=$HOME/hf",
        "HF_HUB_CACHE=${HOME}/$TWO/hub",
        "HF_HUB_CACHE=~/$NOT_SET/../hf/hub",
    ],
)
def test_the_hub_cache_is_found_as_huggingface_hub_finds_it(tmp_path, setting, monkeypatch):
    model = tmp_path / "hf/hub/models--a--b"
    shutil.copytree(ROOT / "tests/release/0.1.0/files/pair", model / "snapshots/12ab")
    (model / "refs").mkdir()
    (model / "refs/main").write_text("12ab")
    (tmp_path / "$NOT_SET").mkdir()
    for name in "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE":
        monkeypatch.delenv(name, raising=False)
    env = dict([setting.split("=")], HOME=str(tmp_path), TWO="hf")
    assert tessera("encode", "-t", "a/b", "--text", "a", env=env)
    assert "hf download" in refused("encode", "-t", "a/b", "--text", "a", env=env | {"HOME": "/nonexistent"})


def test_the_slurm_example_passes_options_to_both_jobs(tmp_path):
    (sbatch := tmp_path / "sbatch").write_text(f'#!/bin/sh\necho "$@" >>{tmp_path}/calls\necho "7;cluster"\n')
    sbatch.chmod(0o755)
    options = ["--account", "lab", "--array", "0-3%2", "--array=1", "-p", "short"]
    env = {**os.environ, "PATH": f"{tmp_path}:/usr/bin:/bin"}
    subprocess.run([ROOT / "examples/slurm/submit", "4", "corpus", tmp_path, *options], env=env, check=True)
    array, merge = (tmp_path / "calls").read_text().splitlines()
    assert " ".join(options) in array
    assert "--account lab -p short --dependency=afterok:7 --kill-on-invalid-dep=yes" in merge


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_token_ids_taken_for_text(tmp_path, name):
    (tmp_path / "a.jsonl").write_text('{"input_ids": [5, 6], "labels": [-100, 6]}\n')
    if name == "a.parquet":
        pyarrow()
        tessera("pack", "a.jsonl", "-o", name, cwd=tmp_path)
    error = refused("dump", name, cwd=tmp_path)
    assert "holds token ids" in error and "--ids" in error and "--bad-records" not in error


@pytest.mark.parametrize(
    ("model", "ending"),
    [
        ("lora/adapter_model.safetensors", "name its folder, lora"),
        ("run", "the newest, run/checkpoint-10"),
        ("quantized", "as in quantized:m-Q4_0.gguf"),
        ("nope.gguf", "No such file or directory; check the path"),
    ],
)
def test_a_path_near_a_model(tmp_path, model, ending):
    files = "lora/adapter_model.safetensors quantized/m-Q4_0.gguf run/training_args.bin"
    for name in *files.split(), "run/checkpoint-9/config.json", "run/checkpoint-10/config.json":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert refused("eval", "--model", model, "--text", "a", cwd=tmp_path).endswith(ending)


def test_eval_names_the_option_that_was_meant(tmp_path):
    model = TinyModel(tmp_path / "model", vocab_size=50304, n_embd=8).folder
    command = ["eval", "--model", model, "--text", "a b"]
    assert "trained with" in refused(*command) and "-t gpt2" not in refused(*command)
    page = ["-t", "gpt2", "--baseline", model, "-o", tmp_path / "x.html"]
    assert "--debug-file" in refused(*command, *page, code=2)


def test_config_taken_for_a_datasets(tmp_path):
    assert "--dataset-config" in refused("count", "--config", "en", cwd=tmp_path)
    assert "--dataset-config" not in refused("count", "--config", "en.toml", cwd=tmp_path)
