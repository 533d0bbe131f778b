"""`eval`'s forward pass and checkpoints, on token files, against NumPy in float64."""

import json
import pickle

import numpy as np
import pytest
from support import cpu_levels, hub_file, public_data, refused, tessera
from tiny_model import TinyModel, evaluate, id_lines, write_safetensors


def documents_for(model, *lengths):
    random = np.random.default_rng(1)
    return [random.integers(0, model.config["vocab_size"], n).tolist() for n in lengths]


def assert_matches(model, documents, *options, tolerance=1e-4, **settings):
    result = evaluate(model, "--ids", *options, stdin=id_lines(documents), **settings)
    window = model.config["n_positions"]
    expected = [loss for ids in documents for loss in model.rolling_losses(ids, window)]
    assert result.losses == pytest.approx(expected, abs=tolerance)
    assert result.summary["sum_nll"] == pytest.approx(sum(result.losses), rel=1e-5)


@pytest.mark.parametrize("level", cpu_levels())
@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"n_embd": 35, "n_head": 5, "n_inner": 53, "n_layer": 1},
        {"n_embd": 272, "n_head": 4, "n_positions": 300},
        {"n_embd": 3, "n_head": 3, "n_layer": 3},
        {"activation_function": "gelu"},
        {"activation_function": "relu"},
        {"activation_function": "silu"},
        {"scale_attn_weights": False},
        {"scale_attn_by_inverse_layer_idx": True, "reorder_and_upcast_attn": True},
        {"layer_norm_epsilon": 0.1},
        {"tie_word_embeddings": False, "prefix": "transformer."},
        {"dtype": "F16", "prefix": "transformer."},
        {"dtype": "BF16", "shards": 3},
    ],
    ids=str,
)
def test_losses_equal_float64(tmp_path, level, fields):
    model = TinyModel(tmp_path, **fields)
    documents = documents_for(model, 5, model.config["n_positions"] + 9, 1)
    assert_matches(model, documents, "--precision", "f32", env={"TESSERA_CPU": level})


@pytest.mark.parametrize(("precision", "tolerance"), [("auto", 2e-3), ("i16", 2e-3), ("bf16", 0.2)])
def test_precisions(tmp_path, precision, tolerance):
    model = TinyModel(tmp_path)
    assert_matches(model, documents_for(model, 40), "--precision", precision, tolerance=tolerance)


@pytest.mark.parametrize(
    ("precision", "backend", "tolerance"),
    [("auto", "winograd-f32-wide", 1e-4), ("i16", "winograd-i16-wide", 3e-2)],
)
def test_the_tiles_of_other_cpus_give_the_same_bits_in_any_batch(tmp_path, precision, backend, tolerance):
    model = TinyModel(tmp_path, n_embd=272, n_head=4, n_layer=2)
    documents = documents_for(model, 5, 30, 11)
    options, env = ["--ids", "--precision", precision], {"TESSERA_MATMUL": backend}
    assert_matches(model, documents, *options[1:], tolerance=tolerance, env=env)
    together = evaluate(model, *options, "-j", 3, stdin=id_lines(documents), env=env).losses
    alone = evaluate(model, *options, "-j", 1, stdin=id_lines(documents[1:]), env=env).losses
    assert list(together[-len(alone) :]) == list(alone)
    assert "named nothing" in refused(
        "eval",
        "--model",
        tmp_path,
        "--ids",
        stdin=id_lines(documents),
        env={"TESSERA_MATMUL": "nothing"},
        code=2,
    )


def test_llama_cpp_begins_windows_with_a_bos_id_that_is_given(tmp_path):
    model = TinyModel(tmp_path)
    options = ["--ids", "--llama-cpp", "--window", 6, "--bos-id", 20]
    result = evaluate(model, *options, stdin=id_lines([range(13)]))
    expected = [*model.losses([20, 0, 1, 2, 3, 4], 2), *model.losses([20, 6, 7, 8, 9, 10], 2)]
    assert result.losses == pytest.approx(expected, abs=2e-3)


def test_the_index_of_a_checkpoint_is_never_overwritten(tmp_path):
    TinyModel(tmp_path, shards=3)
    index = tmp_path / "model.safetensors.index.json"
    before = index.read_bytes()
    assert "also an input" in refusal(tmp_path, "--json", "-o", index, code=2)
    assert index.read_bytes() == before


def test_many_batches_and_any_thread_count(tmp_path):
    model = TinyModel(tmp_path)
    documents = documents_for(model, 2500, 0, *range(40), 1700)
    assert_matches(model, documents, tolerance=2e-3)
    results = [evaluate(model, "--ids", "-j", j, stdin=id_lines(documents)) for j in (1, 3, 17)]
    assert results[0] == results[1] == results[2]


def test_rank_entropy_and_best_guesses(tmp_path):
    model = TinyModel(tmp_path)
    [ids] = documents_for(model, 12)
    result = evaluate(model, "--ids", "--precision", "f32", "--top-k", 3, stdin=id_lines([ids]))
    expected = model.log_probabilities([0, *ids[:-1]])
    for row, target, logs in zip(result.rows, ids, expected, strict=True):
        assert row["id"] == target
        assert row["rank"] == 1 + (logs > logs[target]).sum()
        assert row["entropy"] == pytest.approx(-(np.exp(logs) * logs).sum(), abs=1e-4)
        assert [guess["id"] for guess in row["top"]] == np.argsort(-logs)[:3].tolist()


def test_binary_token_files(tmp_path):
    model = TinyModel(tmp_path)
    documents = documents_for(model, 20, 20)
    np.save(tmp_path / "rows.npy", np.array(documents))
    np.array(documents[0], "<u4").tofile(tmp_path / "one.bin")
    rows = evaluate(model, "--ids", tmp_path / "rows.npy")
    assert rows == evaluate(model, "--ids", stdin=id_lines(documents))
    assert evaluate(model, "--ids", "--dtype", "u32", tmp_path / "one.bin").losses == rows.losses[:20]
    assert rows.summary["bits_per_byte"] is None


def refusal(folder, *options, code=1):
    return refused("eval", "--model", folder, "--ids", *options, stdin=b"1 2 3\n", code=code)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_type": "mamba"}, ["mamba", "tessera score"]),
        ({"activation_function": "mish"}, ["activation_function", "mish"]),
        ({"add_cross_attention": True}, ["add_cross_attention"]),
        ({"pruned_heads": {"0": [1]}}, ["pruned_heads"]),
        ({"quantization_config": {"bits": 4}}, ["quantization_config"]),
        ({"transformers_weights": "other.safetensors"}, ["transformers_weights"]),
        ({"n_head": 5}, ["n_head"]),
        ({"n_head": 0}, ["n_head"]),
        ({"n_layer": "2"}, ["n_layer"]),
        ({"n_layer": 1}, ["n_layer"]),
        ({"n_layer": 10_000_000}, ["over 4096"]),
        ({"n_embd": 10**12}, ["n_embd"]),
        ({"n_embd": 48}, ["[97, 24]", "[97, 48]"]),
        ({"vocab_size": 98}, ["wte.weight", "[98, 24]"]),
        ({"tie_word_embeddings": False}, ["lm_head.weight"]),
    ],
    ids=str,
)
def test_config_that_cannot_be_honoured(tmp_path, change, words):
    model = TinyModel(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({**model.config, **change}))
    message = refusal(tmp_path)
    assert all(word in message for word in [*words, "; "]), message


def test_config_as_editors_save_it(tmp_path):
    model = TinyModel(tmp_path)
    config = {
        **model.config,
        "pruned_heads": {},
        "add_cross_attention": False,
        "n_inner": None,
        "n_head": 2.0,
    }
    (tmp_path / "config.json").write_text(json.dumps(config, indent=2), "utf-8-sig", newline="\r\n")
    assert_matches(model, [[1, 2, 3]], tolerance=2e-3)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors"])
@pytest.mark.parametrize("kept", [0, 5, 60, -1])
def test_truncated_checkpoint(tmp_path, name, kept):
    TinyModel(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:kept])
    assert name in refusal(tmp_path)


def test_missing_shard(tmp_path):
    TinyModel(tmp_path, shards=2)
    (tmp_path / "model-00002-of-00002.safetensors").unlink()
    assert "model-00002-of-00002" in refusal(tmp_path)


def test_unusable_weights(tmp_path):
    model = TinyModel(tmp_path)
    write_safetensors(tmp_path / "model.safetensors", model.weights, "I8")
    assert "i8" in refusal(tmp_path)
    for name in ("h.0.attn.c_attn.weight", "h.1.mlp.c_fc.weight"):
        broken = model.weights[name].copy()
        broken[3, 30] = np.nan
        write_safetensors(tmp_path / "model.safetensors", {**model.weights, name: broken})
        assert "NaN" in refusal(tmp_path)


def test_pickles_are_refused(tmp_path):
    TinyModel(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    assert "model.safetensors" in refusal(tmp_path)
    (tmp_path / "pytorch_model.bin").write_bytes(pickle.dumps({}))
    for path in (tmp_path, tmp_path / "pytorch_model.bin"):
        assert "pickle" in refusal(path) and "safetensors" in refusal(path)


def test_tokenizer_and_model_must_fit(tmp_path):
    TinyModel(tmp_path)
    assert "50257 tokens, and the model only 97" in refusal(tmp_path, "-t", "gpt2")
    assert "-t" in refused("eval", "--model", tmp_path, "--text", "Hello")
    assert "97" in refused("eval", "--model", tmp_path, "--ids", stdin=b"1 97\n")


def test_bos_token(tmp_path):
    model = TinyModel(tmp_path, bos_token_id=50256)
    assert "--bos-id" in refusal(tmp_path, code=2)
    assert "--bos-id" in refusal(tmp_path, "--bos-id", 97, code=2)
    result = evaluate(model, "--ids", "--bos-id", 7, stdin=b"1 2 3\n")
    assert result.losses == pytest.approx(model.rolling_losses([1, 2, 3], 16, begin=7), abs=2e-3)
    assert "--bos-id" in refusal(tmp_path, "--stride", 2, "--bos-id", 7, code=2)


def test_absent_hub_model_gives_the_download_command(tmp_path):
    message = refused("eval", "--model", "some/model", "--text", "a", env={"HF_HUB_CACHE": str(tmp_path)})
    assert "hf download some/model" in message


@pytest.mark.parametrize(
    ("name", "expected"), [("openai-community/gpt2", 48.167743), ("distilbert/distilgpt2", 56.066000)]
)
def test_real_checkpoints_equal_transformers_in_float64(name, expected):
    hub_file(name, "model.safetensors")
    text = "The quick brown fox jumps over the lazy dog."
    summary = json.loads(tessera("eval", "--model", name, "--json", "--text", text))
    assert summary["tokens"] == 10
    assert summary["sum_nll"] == pytest.approx(expected, abs=2e-3)


def test_lambada_equals_transformers(tmp_path):
    hub_file("openai-community/gpt2", "model.safetensors")
    records = b"".join(public_data("text/lambada-test.jsonl").read_bytes().splitlines(True)[4:6])
    options = ["--jsonl", "--last-word", "--per-document", tmp_path / "records.jsonl"]
    tessera("eval", "--model", "openai-community/gpt2", *options, stdin=records)
    results = [json.loads(line) for line in (tmp_path / "records.jsonl").read_text().splitlines()]
    assert [(r["tokens"], r["greedy_accuracy"]) for r in results] == [(1, 1), (2, 0)]
    assert [r["sum_nll"] for r in results] == pytest.approx([1.2134, 7.8577], abs=2e-3)
