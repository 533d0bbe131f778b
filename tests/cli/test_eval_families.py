"""Every family and LoRA adapters, against what transformers and peft computed in float64."""

import json

import families
import numpy as np
import pytest
from families import IDS, KEPT, write_adapter, write_checkpoint
from sharded import shards
from support import cpu_levels, hub_file, refused, tessera
from tiny_model import id_lines, losses_of, write_safetensors

EXPECTED = json.loads(families.LOSSES.read_text())


def assert_matches(folder, case, **settings):
    losses = losses_of(folder, [IDS], "--precision", "f32", **settings)
    assert losses[KEPT] == pytest.approx(EXPECTED[case], abs=5e-4)


def refusal(folder):
    return refused("eval", "--model", folder, "--ids", stdin=b"1 2 3\n")


@pytest.mark.parametrize("case", families.CASES)
def test_losses_equal_transformers(tmp_path, case):
    write_checkpoint(tmp_path, case)
    for level in cpu_levels():
        assert_matches(tmp_path, case, env={"TESSERA_CPU": level})


@pytest.mark.parametrize("case", [*families.FAMILIES, "gemma2/logit-cap"])
def test_the_faster_precisions(tmp_path, case):
    write_checkpoint(tmp_path, case)
    for precision, tolerance in ("auto", 2e-3), ("i16", 1e-2):
        losses = losses_of(tmp_path, [IDS], "--precision", precision)
        assert losses[KEPT] == pytest.approx(EXPECTED[case], abs=tolerance)


def test_leaving_out_any_feature_would_be_noticed():
    for name in [*families.FEATURES, *families.ADAPTERS]:
        without = name.split("+" if "+" in name else "/")[0]
        assert np.abs(np.subtract(EXPECTED[name], EXPECTED[without])).max() > 2e-3, name


@pytest.mark.parametrize("family", families.FAMILIES)
def test_threads_shards_and_neighbours_change_no_bit(tmp_path, family):
    model = write_checkpoint(tmp_path / "model", family)
    documents = [IDS[:100], IDS, IDS[:70] + IDS[:50], IDS * 3]
    together = losses_of(model, documents, "-j", 1)
    assert losses_of(model, documents, "-j", 5) == together
    assert losses_of(model, documents[1:2]) == together[100:250]
    assert losses_of(model, documents[2:3]) == together[250:370]

    (tmp_path / "ids.txt").write_bytes(id_lines(documents))
    options = ["--model", model, "--ids", tmp_path / "ids.txt"]
    parts = shards("eval", 3, tmp_path / "parts", *options, "--debug-file", "rows.tsv")
    merged = tessera("merge", *parts, "--json", "--debug-file", tmp_path / "merged.tsv")
    assert merged == tessera("eval", *options, "--json", "--debug-file", tmp_path / "whole.tsv")
    assert (tmp_path / "merged.tsv").read_bytes() == (tmp_path / "whole.tsv").read_bytes()


@pytest.mark.parametrize(
    ("case", "change", "words"),
    [
        ("llama", {"model_type": "mixtral"}, ["mixtral", "tessera score"]),
        ("qwen3", {"num_experts": 8}, ["num_experts"]),
        ("llama", {"rope_scaling": {"rope_type": "proportional"}}, ["proportional"]),
        ("llama", {"rope_scaling": {"rope_type": "linear"}}, ["factor"]),
        ("llama", {"rope_scaling": {**families.YARN, "llama_4_scaling_beta": 0.1}}, ["llama_4_scaling_beta"]),
        ("llama/parameters", {"rope_scaling": families.LINEAR}, ["rope_scaling", "rope_parameters"]),
        ("llama", {"partial_rotary_factor": 0.5}, ["partial_rotary_factor"]),
        ("llama", {"rope_theta": float("inf")}, ["rope_theta"]),
        ("llama", {"is_causal": False}, ["is_causal"]),
        ("llama", {"auto_map": {"AutoModelForCausalLM": "mine.Model"}}, ["auto_map"]),
        ("llama", {"num_key_value_heads": 3}, ["4 attention heads"]),
        ("llama", {"num_key_value_heads": 2}, ["k_proj", "[32, 64]"]),
        ("llama", {"hidden_size": None}, ["hidden_size"]),
        ("llama", {"num_hidden_layers": 1}, ["num_hidden_layers"]),
        ("llama", {"mlp_bias": True}, ["gate_proj.bias"]),
        ("qwen2", {"model_type": "llama"}, ["k_proj.bias", "no part"]),
        ("qwen3", {"model_type": "llama"}, ["k_norm.weight", "no part"]),
        ("qwen2", {"layer_types": families.ONE_SLIDES}, ["use_sliding_window"]),
        ("gemma2", {"layer_types": ["full_attention", "chunked_attention"]}, ["chunked_attention"]),
        ("gemma2", {"layer_types": ["full_attention"]}, ["layer_types"]),
        ("gemma3_text", {"use_bidirectional_attention": True}, ["use_bidirectional_attention"]),
        ("gemma3_text", {"attn_logit_softcapping": 5.0}, ["attn_logit_softcapping"]),
        ("phi3/longrope", {"partial_rotary_factor": 0.5}, ["short_factor"]),
    ],
    ids=str,
)
def test_config_that_cannot_be_honoured(tmp_path, case, change, words):
    message = refusal(write_checkpoint(tmp_path, case, **change))
    assert all(word in message for word in [*words, "; "]), message


def test_fields_that_change_nothing(tmp_path):
    code = {"AutoModelForCausalLM": "modeling_phi3.Phi3ForCausalLM"}
    assert_matches(
        write_checkpoint(tmp_path, "phi3", auto_map=code, time_step_limit=[0, float("inf")]), "phi3"
    )


@pytest.mark.parametrize(
    ("case", "positions", "window"),
    [("llama", 10**5, 4096), ("llama", 300, 300), ("phi3/longrope", 256, 160)],
)
def test_default_window(tmp_path, case, positions, window):
    write_checkpoint(tmp_path, case, max_position_embeddings=positions)
    assert (
        json.loads(tessera("eval", "--model", tmp_path, "--ids", "--json", stdin=b"1\n"))["window"] == window
    )


def rewrite_weights(folder, case, change):
    write_checkpoint(folder, case)
    write_safetensors(folder / "model.safetensors", change(families.weights_of(families.config_of(case))))
    return folder


@pytest.mark.parametrize("case", ["gpt2", "llama"])
def test_names_from_torch_compile(tmp_path, case):
    rewrite_weights(tmp_path, case, lambda weights: {f"_orig_mod.{k}": v for k, v in weights.items()})
    assert_matches(tmp_path, case)


def test_gpt2_as_nanogpt_stores_it(tmp_path):
    def transposed(weights):
        return {name: tensor.T if ".c_" in name else tensor for name, tensor in weights.items()}

    assert_matches(rewrite_weights(tmp_path, "gpt2", transposed), "gpt2")
    rewrite_weights(tmp_path, "gpt2", lambda weights: {k: v * ("bias" not in k) for k, v in weights.items()})
    with_zeros = losses_of(tmp_path, [IDS])
    rewrite_weights(tmp_path, "gpt2", lambda weights: {k: v for k, v in weights.items() if "bias" not in k})
    assert losses_of(tmp_path, [IDS]) == with_zeros


def test_another_name_for_the_tanh_gelu(tmp_path):
    assert_matches(write_checkpoint(tmp_path, "gpt2", activation_function="gelu_python_tanh"), "gpt2")


@pytest.mark.parametrize("name", families.ADAPTERS)
def test_adapter_equals_peft(tmp_path, name):
    base = write_checkpoint(tmp_path / "base", name.split("+")[0])
    assert_matches(write_adapter(tmp_path / "adapter", name, base), name)


def test_adapter_with_added_tokens_as_peft_saves_it(tmp_path):
    """It must equal the plain adapter on a base that has the larger tables already."""
    base = write_checkpoint(tmp_path / "base", "llama")
    larger = write_checkpoint(tmp_path / "larger", "llama", vocab_size=100)
    weights = families.weights_of({**families.config_of("llama"), "vocab_size": 100})
    saved = families.adapter_of("llama+plain")[1]
    for module in "model.embed_tokens", "lm_head":
        saved[f"base_model.model.{module}.original_module.weight"] = weights[f"{module}.weight"]
        trained = weights[f"{module}.weight"] = weights[f"{module}.weight"] * 2
        saved |= {f"base_model.model.{module}.{end}": trained for end in ("weight", "modules_to_save.weight")}
    write_safetensors(larger / "model.safetensors", weights)
    adapter = write_adapter(tmp_path / "a", "llama+plain", base, modules_to_save=["embed_tokens", "lm_head"])
    write_safetensors(adapter / "adapter_model.safetensors", saved)
    plain = write_adapter(tmp_path / "plain", "llama+plain", larger)
    assert losses_of(adapter, [[*IDS, 99]]) == losses_of(plain, [[*IDS, 99]])


def test_adapter_beside_its_base_or_with_a_hub_name(tmp_path):
    assert_matches(
        write_adapter(write_checkpoint(tmp_path / "both", "llama"), "llama+all", "gone"), "llama+all"
    )

    adapter, cache = write_adapter(tmp_path / "adapter", "llama+all", "some/model"), tmp_path / "cache"
    assert "hf download some/model" in refusal(adapter)
    write_checkpoint(cache / "models--some--model/snapshots/abc", "llama")
    (cache / "models--some--model/refs").mkdir()
    (cache / "models--some--model/refs/main").write_text("abc")
    assert_matches(adapter, "llama+all", env={"HF_HUB_CACHE": str(cache)})


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"use_dora": True}, "use_dora"),
        ({"peft_type": "IA3"}, "IA3"),
        ({"task_type": "SEQ_CLS"}, "SEQ_CLS"),
        ({"init_lora_weights": "pissa_niter_4"}, "pissa"),
        ({"layer_replication": [[0, 2]]}, "layer_replication"),
        ({"alora_invocation_tokens": [1]}, "alora_invocation_tokens"),
        ({"a_later_variant": {"on": True}}, "a_later_variant"),
        ({"alpha_pattern": {"[qv]_proj": 2}}, "[qv]_proj"),
        ({"r": 8}, "r is 8"),
        ({"target_modules": ["q_proj"]}, "v_proj"),
        ({"target_modules": ".*q_proj"}, "v_proj"),
        ({"target_modules": "[qv]_proj"}, "target_modules leaves out"),
        ({"target_modules": "("}, "target_modules: byte"),
        ({"exclude_modules": r".*\.1\..*"}, "layers.1."),
        ({"modules_to_save": ["lm_head"]}, "lacks lm_head"),
        ({"exclude_modules": ["v_proj"]}, "exclude_modules"),
        ({"layers_to_transform": [1]}, "layers.0."),
        ({"layers_to_transform": 0}, "layers.1."),
        ({"base_model_name_or_path": None}, "base_model_name_or_path"),
    ],
    ids=str,
)
def test_adapter_variants_are_refused(tmp_path, change, word):
    base = write_checkpoint(tmp_path / "base", "llama")
    assert word in refusal(write_adapter(tmp_path / "adapter", "llama+plain", base, **change))


@pytest.mark.parametrize(
    "choices",
    [
        {"layers_to_transform": [0, 1], "exclude_modules": ["k_proj"]},
        {
            "target_modules": r"model\.layers\.\d+\.self_attn\.(?:q|v|q_proj|v_proj)",
            "exclude_modules": "q_proj",
        },
        {"target_modules": "all-linear"},
    ],
)
def test_choices_of_modules_that_agree_with_the_weights(tmp_path, choices):
    base = write_checkpoint(tmp_path / "base", "llama")
    assert_matches(write_adapter(tmp_path / "adapter", "llama+plain", base, **choices), "llama+plain")


def test_damaged_adapters(tmp_path):
    adapter = write_adapter(tmp_path / "adapter", "llama+plain", write_checkpoint(tmp_path / "base", "llama"))
    file, weights = adapter / "adapter_model.safetensors", families.adapter_of("llama+plain")[1]
    down, up = list(weights)[:2]
    for changed, word in [
        ({}, "no weights"),
        ({down: weights[down]}, "lora_B"),
        ({**weights, up: weights[up][:5]}, "[5, 4]"),
        ({name.replace("layers.1", "layers.7"): tensor for name, tensor in weights.items()}, "layers.7"),
        (
            {**weights, "base_model.model.model.embed_tokens.lora_embedding_A": weights[up]},
            "lora_embedding_A",
        ),
        ({**weights, "base_model.model.score.weight": weights[up]}, "score.weight"),
    ]:
        write_safetensors(file, changed)
        assert word in refusal(adapter)
    file.write_bytes(file.read_bytes()[:-9])
    assert "truncated" in refusal(adapter)
    file.rename(file.with_suffix(".bin"))
    assert "pickle" in refusal(adapter)


def test_smollm2_equals_transformers_in_float64():
    hub_file("HuggingFaceTB/SmolLM2-135M", "model.safetensors")
    text = "The quick brown fox jumps over the lazy dog."
    summary = json.loads(tessera("eval", "--model", "HuggingFaceTB/SmolLM2-135M", "--json", "--text", text))
    assert (summary["tokens"], summary["sum_nll"]) == (10, pytest.approx(18.252764, abs=2e-3))
