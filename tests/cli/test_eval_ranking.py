"""`eval` with several models, each of which must get what a run of its own gives."""

import json

import families
import numpy as np
import pytest
from gguf_models import gguf_bytes, metadata_of, tensors_of
from sharded import shards
from support import refused, tessera
from test_eval_baseline import (
    DOCUMENTS,
    LETTERS,
    PROTOCOLS,
    make_model,
    save,
    write_records,
    write_tokenizer,
)
from tiny_model import TinyModel, id_lines, write_safetensors


def named(*models):
    return [word for model in models for word in ("--model", getattr(model, "folder", model))]


def summary(*words, **settings):
    return json.loads(tessera("eval", "--json", *words, **settings))


@pytest.fixture
def models(tmp_path):
    """Of three widths and two types, and one has a padded head."""
    return [
        make_model(tmp_path / "a", 1),
        make_model(tmp_path / "b", 3, n_embd=12, dtype="BF16"),
        make_model(tmp_path / "c", 4, n_embd=48, vocab_size=40),
    ]


@pytest.fixture
def baseline(tmp_path):
    return make_model(tmp_path / "baseline", 2, n_embd=36)


@pytest.fixture
def text(tmp_path):
    return write_records(tmp_path / "text.jsonl", DOCUMENTS)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_row_is_that_of_a_run_of_its_own(tmp_path, models, baseline, protocol):
    options, records, _ = PROTOCOLS[protocol]
    options = [*options, write_records(tmp_path / "records.jsonl", records)]
    for against in [], ["--baseline", baseline.folder], ["--baseline", save(baseline.folder, *options)]:
        alone = [summary(*named(model), *against, *options) for model in models]
        assert summary(*named(*models), *against, *options) == {"models": alone}


@pytest.mark.parametrize("precision", ["auto", "i16", "bf16"])
def test_several_batches_from_a_pipe(tmp_path, precision):
    """The vocabulary takes several tiles, and one head has a column far from 0, which is shifted."""
    baseline, *models = (TinyModel(tmp_path / f"model{seed}", seed=seed, vocab_size=700) for seed in range(4))
    shifted = models[1].weights["wte.weight"] + 5 * (np.arange(24) == 3)
    write_safetensors(models[1].folder / "model.safetensors", models[1].weights | {"wte.weight": shifted})
    pipe = {"stdin": id_lines(np.random.default_rng(0).integers(700, size=(150, 17)).tolist())}
    options = ["--baseline", baseline.folder, "--ids", "--precision", precision]
    alone = [summary(*named(model), *options, "-j", 1, **pipe) for model in models]
    assert summary(*named(*models), *options, **pipe) == {"models": alone}


def test_shards_and_documents(tmp_path, models, baseline, text):
    options = ["--baseline", baseline.folder, text]
    rows = tmp_path / "rows.jsonl"

    def with_rows(command, *words):
        output = tessera(command, *words, "--per-document", rows)
        return output, [*map(json.loads, rows.read_text().splitlines())]

    whole = with_rows("eval", *named(*models), *options)
    alone = [
        [row | {"model": str(model.folder)} for row in with_rows("eval", *named(model), *options)[1]]
        for model in models
    ]
    assert whole[1] == [row for document in zip(*alone, strict=True) for row in document]
    parts = shards("eval", 3, tmp_path / "parts", *named(*models), *options)
    assert with_rows("merge", *parts) == whole
    assert tessera("merge", *parts, "-o", tmp_path / "merged.html") == whole[0]
    assert tessera("eval", *named(*models), *options, "-o", tmp_path / "whole.html") == whole[0]
    assert (tmp_path / "merged.html").read_text() == (tmp_path / "whole.html").read_text()
    reordered = shards("eval", 3, tmp_path / "reordered", *named(*models[::-1]), *options)
    assert "other inputs" in refused("merge", *parts[:2], reordered[2])


def test_sizes_and_marks(tmp_path):
    """The narrow copies are closer to the baseline than the noisy one, which is larger."""
    config, weights = families.config_of("llama/tied"), families.weights_of("llama/tied")
    metadata = {**metadata_of(config), "tokenizer.ggml.bos_token_id": 0}
    tensors = tensors_of(config, weights)
    noisy = {name: tensor * np.linspace(0.5, 1.5, tensor.shape[-1]) for name, tensor in tensors.items()}
    files = {"q8": (tensors, "Q8_0", 8.5), "noisy": (noisy, "F32", 32), "half": (tensors, "F16", 16)}
    for name, (own, kind, _) in files.items():
        (tmp_path / name).write_bytes(gguf_bytes(metadata, own, kind))
    words = [
        *named(*files),
        "--baseline",
        families.write_checkpoint(tmp_path / "model", "llama/tied"),
        "--ids",
    ]
    settings = {"stdin": id_lines([families.IDS[:60], families.IDS[60:]]), "cwd": tmp_path}

    rows = {row["model"]: row for row in summary(*words, **settings)["models"]}
    for name, (_, _, bits) in files.items():
        size = sum(tensor.size * (bits if tensor.ndim == 2 else 32) / 8 for tensor in tensors.values())
        assert rows[name]["model_bytes"] == size
        assert rows[name]["bits_per_weight"] == 8 * size / sum(tensor.size for tensor in tensors.values())

    heading, *lines = (line.split() for line in tessera("eval", *words, **settings).decode().splitlines()[:4])
    assert heading == ["model", "size", "bits_per_weight", "perplexity", "kl", "kl_stderr", "top1_agreement"]
    assert [line[:-7] for line in lines] == [["noisy"], ["*", "half"], ["*", "q8"]]
    for line in lines:
        shown = dict(zip(heading[2:], map(float, line[-5:]), strict=True))
        assert shown.pop("bits_per_weight") == round(rows[line[-8]]["bits_per_weight"], 2)
        assert shown == pytest.approx({name: rows[line[-8]][name] for name in shown}, abs=5.1e-5)


def test_without_a_baseline_the_marks_follow_perplexity(models, text):
    rows = summary(*named(*models), text)["models"]
    lines = tessera("eval", *named(*models), text).decode().splitlines()[1:4]
    smaller = [[other for other in rows if other["model_bytes"] <= row["model_bytes"]] for row in rows]
    best = {min(some, key=lambda row: row["perplexity"])["model"] for some in smaller}
    assert {line.split()[1] for line in lines if line.startswith("*")} == best


@pytest.mark.parametrize(
    ("change", "cause", "remedy"),
    [
        ({"letters": "ba" + LETTERS[2:]}, "another tokenizer", None),
        ({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True}}, "other ids", "-t"),
        ({"adds_bos": True}, "puts BOS before", "-t"),
        ({"bos": "<chat>"}, "BOS token is 26", "--bos-id"),
    ],
)
def test_a_model_that_would_get_other_ids_is_refused(models, text, change, cause, remedy):
    write_tokenizer(models[2].folder, **change)
    error = refused("eval", *named(*models), text)
    assert f"{models[2].folder}: " in error and cause in error
    if remedy:
        assert f"with {remedy}" in error
        options = [text, remedy, 26 if remedy == "--bos-id" else models[0].folder]
        assert summary(*named(*models), *options)["models"][2] == summary(*named(models[2]), *options)


def test_a_model_with_another_window_is_refused(tmp_path, models, text):
    for positions, common in (4, 4), (16, 8):
        words = [*named(models[0], make_model(tmp_path / "other", 5, n_positions=positions)), text]
        assert f"--window {common}" in refused("eval", *words, code=2)
        assert len(summary(*words, "--window", common)["models"]) == 2


def test_a_model_with_another_chat_template_is_refused(tmp_path, models, text):
    template = "{% for m in messages %}<chat>{% generation %}{{ m.content }}{% endgeneration %}{% endfor %}"
    for model in models:
        (model.folder / "chat_template.jinja").write_text(template)
    messages = [{"role": "user", "content": "cat"}, {"role": "assistant", "content": "dog"}]
    chat = write_records(tmp_path / "chat.jsonl", [{"messages": messages}])
    expected = summary(*named(*models), chat)
    (models[1].folder / "chat_template.jinja").write_text("a" + template)
    assert f"{models[1].folder}: its chat template" in refused("eval", *named(*models), chat)
    assert summary(*named(*models), chat, "--chat-template", models[0].folder) == expected
    assert len(summary(*named(*models), text)["models"]) == 3


def test_what_takes_one_model_is_refused_by_name(tmp_path, models, baseline, text):
    words = ["eval", *named(*models), "--baseline", baseline.folder, text]
    for option, value in ("--debug-file", "x.html"), ("--save-baseline", "x.baseline"), ("--by", "layer"):
        assert option in refused(*words, option, value, code=2, cwd=tmp_path)
    assert "--model before each" in refused(*words, "Q4_0.gguf", code=2)
    assert "--keep" in refused(*words, "--keep", "model", "--per-document", tmp_path / "x.jsonl", code=2)
    assert "the format would be" in refused(*words, "-o", tmp_path / "x.csv", code=2)
    assert "also an input" in refused(*words, "--json", "-o", models[2].folder / "config.json", code=2)
    assert not [*tmp_path.glob("x.*")]
