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


def assert_matches(folder, case, *options, **settings):
    losses = losses_of(folder, [IDS], "--precision", "f32", "--window", len(IDS), *options, **settings)
    assert losses[KEPT] == pytest.approx(EXPECTED[case], abs=5e-4)


def refusal(folder, *options):
    return refused("eval", "--model", folder, "--ids", *options, stdin=b"1 2 3\n")


@pytest.mark.parametrize("case", families.CASES)
def test_losses_equal_transformers(tmp_path, case):
    write_checkpoint(tmp_path, case)
    for level in cpu_levels() if case in families.FAMILIES else cpu_levels()[-1:]:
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
    for name, (same, _) in families.INERT.items():
        assert EXPECTED[name] == pytest.approx(EXPECTED[same], abs=2e-5), name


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
        ("llama", {"model_type": "cohere"}, ["cohere", "tessera score", "--logit-scale", "--softcap"]),
        ("llama", {"quantization_config": {"quant_method": "fp8"}}, ["quantization_config", "fp8"]),
        ("gemma3", {"quantization_config": {"bits": 4}}, ["quantization_config"]),
        ("gemma3", {"text_config": None}, ["text_config"]),
        ("olmo3", {"rope_theta": 100.0}, ["rope_theta"]),
        ("mixtral", {"num_local_experts": 5}, ["gate.weight", "[5, 64]"]),
        ("mixtral", {"num_experts_per_tok": 5}, ["5 of 4 experts"]),
        ("gpt_oss", {"swiglu_limit": 10.0}, ["swiglu_limit"]),
        ("glm4_moe", {"n_group": 3}, ["n_group"]),
        ("deepseek_v3", {"scoring_func": "softmax"}, ["scoring_func"]),
        ("deepseek_v3", {"num_key_value_heads": 2}, ["num_key_value_heads"]),
        ("qwen3_5_text", {"attn_output_gate": False}, ["attn_output_gate"]),
        ("qwen3_5_text", {"linear_num_key_heads": 3}, ["linear_num_key_heads"]),
        ("gemma4_text", {"use_bidirectional_attention": "all"}, ["use_bidirectional_attention"]),
        ("gemma4_text", {"num_kv_shared_layers": 3}, ["num_kv_shared_layers"]),
        ("gemma4_text", {"per_layer_config": {"1": {"hidden_size": 8}}}, ["hidden_size"]),
        ("nemotron_h", {"hybrid_override_pattern": "M*X-"}, ["hybrid_override_pattern"]),
        ("nemotron_h/experts", {"moe_latent_size": 8}, ["moe_latent_size"]),
        ("granitemoehybrid", {"time_step_limit": [2, 1]}, ["time_step_limit"]),
        ("qwen3", {"num_experts": 8}, ["num_experts"]),
        ("llama", {"rope_scaling": {"rope_type": "axial"}}, ["axial"]),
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
    write_safetensors(folder / "model.safetensors", change(families.weights_of(case)))
    return folder


@pytest.mark.parametrize("case", ["gpt2", "llama"])
def test_names_from_torch_compile(tmp_path, case):
    rewrite_weights(tmp_path, case, lambda weights: {f"_orig_mod.{k}": v for k, v in weights.items()})
    assert_matches(tmp_path, case)


def test_longrope_takes_its_factors_from_each_sequence(tmp_path):
    """A short sequence keeps the short factors beside a long one that starts as it does."""
    model = write_checkpoint(tmp_path, "phi3/longrope-long")
    short, long = (losses_of(model, [ids], "--window", 200) for ids in (IDS[:149], IDS))
    assert np.abs(np.subtract(short, long[:149])).max() > 0.1
    assert losses_of(model, [IDS[:149], IDS, IDS[:149]], "--window", 200) == short + long + short


@pytest.mark.parametrize(
    ("case", "extra"),
    [
        ("glm4_moe", "model.layers.2.eh_proj.weight"),
        ("qwen3_5", "mtp.fc.weight"),
        ("qwen3_vl", "model.visual.blocks.0.norm1.weight"),
        ("gemma4_text/shared-keys", "model.layers.3.self_attn.k_proj.weight"),
    ],
)
def test_weights_that_text_does_not_pass_through(tmp_path, case, extra):
    assert_matches(rewrite_weights(tmp_path, case, lambda weights: {**weights, extra: np.ones(3)}), case)


def test_a_missing_or_misshapen_expert(tmp_path):
    name = "model.layers.1.mlp.experts.4.up_proj.weight"
    rewrite_weights(tmp_path, "qwen3_moe", lambda weights: {k: v for k, v in weights.items() if k != name})
    assert "has no weight layers.1.mlp.experts.4.up_proj.weight" in refusal(tmp_path)
    rewrite_weights(tmp_path, "qwen3_moe", lambda weights: {**weights, name: weights[name].T})
    assert f"{name}: has shape [64, 32]" in refusal(tmp_path)


def test_stacks_of_experts_either_way_round(tmp_path):
    def turned(weights):
        return {
            name: tensor.swapaxes(1, 2) if tensor.ndim == 3 else tensor for name, tensor in weights.items()
        }

    assert_matches(rewrite_weights(tmp_path, "qwen3_vl_moe", turned), "qwen3_vl_moe")


def test_qwen2_5_vl_as_it_was_first_published(tmp_path):
    write_checkpoint(
        tmp_path, "qwen2_5_vl", text_config=None, **families.config_of("qwen2_5_vl")["text_config"]
    )
    assert_matches(tmp_path, "qwen2_5_vl")


def test_experts_in_mxfp4_give_the_bits_of_their_values(tmp_path):
    random = np.random.RandomState(0)
    packed, plain = families.weights_of("gpt_oss"), families.weights_of("gpt_oss")
    for name in [name for name, tensor in plain.items() if tensor.ndim == 3]:
        experts, inputs, outputs = packed.pop(name).shape
        blocks = packed[f"{name}_blocks"] = random.randint(0, 256, (experts, outputs, inputs // 32, 16), "u1")
        scales = packed[f"{name}_scales"] = random.randint(121, 125, blocks.shape[:-1], "u1")
        plain[name] = families.from_mxfp4(blocks, scales)
    model = write_checkpoint(tmp_path / "packed", "gpt_oss", quantization_config={"quant_method": "mxfp4"})
    write_safetensors(model / "model.safetensors", packed)
    assert losses_of(model, [IDS]) == losses_of(
        rewrite_weights(tmp_path / "plain", "gpt_oss", lambda _: plain), [IDS]
    )
    write_safetensors(model / "model.safetensors", {**packed, f"{name}_scales": scales[1:]})
    assert "is not MXFP4" in refusal(model)


def test_float8_weights_are_refused_by_name(tmp_path):
    name = "model.norm.weight"
    file = (
        rewrite_weights(tmp_path, "llama", lambda weights: {**weights, name: np.zeros(64, "u1")})
        / "model.safetensors"
    )
    file.write_bytes(
        file.read_bytes().replace(
            b'"dtype": "U8", "shape": [64], "data_offsets": ',
            b'"dtype":"F8_E4M3","shape":[64],"data_offsets":',
        )
    )
    assert f"{name}: the type F8_E4M3 is not supported" in refusal(tmp_path)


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
    weights = families.weights_of("llama", vocabulary=100)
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


def test_adapter_on_a_base_that_the_user_names(tmp_path):
    base = write_checkpoint(tmp_path / "base", "llama")
    packed = write_checkpoint(
        tmp_path / "4bit", "llama", quantization_config={"quant_method": "bitsandbytes"}
    )
    for named in packed, tmp_path / "gone", "":
        adapter = write_adapter(tmp_path / "adapter", "llama+all", named)
        assert "--base" in refusal(adapter)
        assert_matches(adapter, "llama+all", "--base", base)
    assert "not a LoRA adapter" in refused("eval", "--model", base, "--base", base, "--text", "a", code=2)


def test_adapter_beside_a_model_that_may_have_it_merged_in(tmp_path):
    base, both = write_checkpoint(tmp_path / "base", "llama"), write_checkpoint(tmp_path / "both", "llama")
    message = refusal(write_adapter(both, "llama+all", base))
    assert "merged" in message and "--base" in message
    for chosen in base, both:
        assert_matches(both, "llama+all", "--base", chosen)
    assert_matches(write_adapter(both, "llama+all", both), "llama+all")


def test_adapter_of_tied_tables_with_added_tokens(tmp_path):
    """peft saves the head's base layer alone, and loading it replaces the embeddings too."""
    larger = write_checkpoint(tmp_path / "larger", "llama/tied", vocab_size=100)
    weights = families.weights_of("llama/tied", vocabulary=100)
    write_safetensors(larger / "model.safetensors", weights)
    saved = families.adapter_of("llama/tied+lora-head")[1]
    saved["base_model.model.lm_head.lora_B.weight"] = families.random_tensor("B", (100, 4), 0, 0.2)
    plain = write_adapter(tmp_path / "plain", "llama/tied+lora-head", larger)
    write_safetensors(plain / "adapter_model.safetensors", saved)
    adapter = write_adapter(
        tmp_path / "a", "llama/tied+lora-head", write_checkpoint(tmp_path / "base", "llama/tied")
    )
    saved["base_model.model.lm_head.base_layer.weight"] = weights["model.embed_tokens.weight"]
    write_safetensors(adapter / "adapter_model.safetensors", saved)
    assert losses_of(adapter, [[99, *IDS]]) == losses_of(plain, [[99, *IDS]])


def test_adapter_of_another_tower_too(tmp_path):
    adapter = write_adapter(
        tmp_path / "adapter", "gemma3+plain", write_checkpoint(tmp_path / "base", "gemma3")
    )
    tower = {
        "base_model.model.model.vision_tower.encoder.layers.0.self_attn.q_proj.lora_A.weight": np.ones(
            (4, 16)
        )
    }
    write_safetensors(adapter / "adapter_model.safetensors", families.adapter_of("gemma3+plain")[1] | tower)
    assert_matches(adapter, "gemma3+plain")


def test_adapter_of_keys_that_a_layer_takes_from_another(tmp_path):
    """Gemma 4's checkpoints have those modules, so an adapter may have them too."""
    adapter = write_adapter(
        tmp_path / "a", "llama+plain", write_checkpoint(tmp_path / "base", "gemma4_text/shared-keys")
    )
    stem = "base_model.model.model.layers.3.self_attn.v_proj"
    unused = {f"{stem}.lora_A.weight": np.ones((4, 64)), f"{stem}.lora_B.weight": np.ones((32, 4))}
    write_safetensors(adapter / "adapter_model.safetensors", unused)
    assert_matches(adapter, "gemma4_text/shared-keys")


def test_adapter_with_a_hub_name(tmp_path):
    adapter, cache = write_adapter(tmp_path / "adapter", "llama+all", "some/model"), tmp_path / "cache"
    assert "hf download some/model" in refusal(adapter)
    write_checkpoint(cache / "models--some--model/snapshots/abc", "llama")
    (cache / "models--some--model/refs").mkdir()
    (cache / "models--some--model/refs/main").write_text("abc")
    assert_matches(adapter, "llama+all", env={"HF_HUB_CACHE": str(cache)})


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"use_dora": True}, "lora_magnitude_vector"),
        ({"peft_type": "IA3"}, "IA3"),
        ({"task_type": "SEQ_CLS"}, "SEQ_CLS"),
        ({"init_lora_weights": "pissa_niter_4"}, "pissa"),
        ({"layer_replication": [[0, 2]]}, "layer_replication"),
        ({"alora_invocation_tokens": [1]}, "alora_invocation_tokens"),
        ({"a_later_variant": {"on": True}}, "a_later_variant"),
        ({"alpha_pattern": {"[qv]_proj": 2, "q_proj": 3}}, "both match"),
        ({"alpha_pattern": {"[": 2}}, "the pattern ["),
        ({"r": 8}, "r is 8"),
        ({"target_modules": ["q_proj"]}, "v_proj"),
        ({"target_modules": ".*q_proj"}, "v_proj"),
        ({"target_modules": "[qv]_proj"}, "target_modules leaves out"),
        ({"target_modules": "("}, "target_modules: the pattern"),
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
        {"unsloth_training_method": "qlora", "ensure_weight_tying": True},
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
            "lora_embedding_B",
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
