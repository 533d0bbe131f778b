"""The ways in which checkpoints are saved, and those that are refused."""

import json

import families
import numpy as np
import pytest
from families import IDS, write_checkpoint
from family_checks import assert_matches, refusal
from family_configs import LINEAR, ONE_SLIDES, YARN
from support import refused, tessera
from tiny_model import losses_of, write_safetensors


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
        ("llama", {"rope_scaling": {**YARN, "llama_4_scaling_beta": 0.1}}, ["llama_4_scaling_beta"]),
        ("llama/parameters", {"rope_scaling": LINEAR}, ["rope_scaling", "rope_parameters"]),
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
        ("qwen2", {"layer_types": ONE_SLIDES}, ["use_sliding_window"]),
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


@pytest.mark.parametrize(
    ("case", "name"),
    [
        ("qwen3_moe", "mlp.experts.4.up_proj.weight"),
        ("qwen3_moe", "mlp.experts.0.down_proj.weight"),
        ("mixtral", "block_sparse_moe.experts.3.w2.weight"),
        ("nemotron_h/experts", "mixer.experts.5.up_proj.weight"),
        ("qwen3_vl_moe", "mlp.experts.gate_up_proj"),
        ("qwen3_vl_moe", "mlp.experts.down_proj"),
        ("gemma4_text/experts", "experts.down_proj"),
        ("gpt_oss", "mlp.experts.gate_up_proj"),
        ("gpt_oss", "mlp.experts.down_proj_bias"),
        ("granitemoehybrid", "block_sparse_moe.output_linear.weight"),
        ("deepseek_v3", "self_attn.kv_b_proj.weight"),
        ("qwen3_5_text", "self_attn.q_norm.weight"),
    ],
)
def test_a_missing_or_misshapen_tensor_is_named(tmp_path, case, name):
    """A stack that is cut short lacks an expert. The input is never read, or its error would come first."""
    [stored] = [key for key in families.shapes_of(case) if key.endswith(f"layers.1.{name}")]
    rewrite_weights(tmp_path, case, lambda weights: {k: v for k, v in weights.items() if k != stored})
    missing = name.replace("output_linear.weight", "experts.down_proj")
    assert f"has no weight layers.1.{missing};" in refused("eval", "--model", tmp_path, "--ids", stdin=b"x")
    rewrite_weights(tmp_path, case, lambda weights: {**weights, stored: weights[stored][1:]})
    assert f"{stored}: has shape" in refused("eval", "--model", tmp_path, "--ids", stdin=b"x")


def test_stacks_of_experts_either_way_round(tmp_path):
    def turned(weights):
        return {
            name: tensor.swapaxes(1, 2) if tensor.ndim == 3 else tensor for name, tensor in weights.items()
        }

    assert_matches(rewrite_weights(tmp_path, "qwen3_vl_moe", turned), "qwen3_vl_moe")


def test_square_stacks_either_way_round(tmp_path):
    """Here hidden_size is twice an expert's width."""
    weights = families.weights_of("qwen3_moe")
    stacks = {name: tensor for name, tensor in weights.items() if ".experts." not in name}
    for stem in "model.layers.0.mlp.experts", "model.layers.1.mlp.experts":
        gate, up, down = (
            np.stack([weights[f"{stem}.{i}.{kind}_proj.weight"] for i in range(6)])
            for kind in ("gate", "up", "down")
        )
        stacks |= {f"{stem}.gate_up_proj": np.hstack([gate, up]), f"{stem}.down_proj": down}
    turned = {name: tensor.swapaxes(1, 2) if tensor.ndim == 3 else tensor for name, tensor in stacks.items()}
    for stored in stacks, turned:
        write_safetensors(write_checkpoint(tmp_path, "qwen3_moe") / "model.safetensors", stored)
        assert_matches(tmp_path, "qwen3_moe")


def test_qwen2_5_vl_as_it_was_first_published(tmp_path):
    write_checkpoint(
        tmp_path, "qwen2_5_vl", text_config=None, **families.config_of("qwen2_5_vl")["text_config"]
    )
    assert_matches(tmp_path, "qwen2_5_vl")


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
