"""Models in GGUF files, against what transformers computed from the checkpoints that they came from."""

import json
import math
import struct

import families
import pytest
from families import IDS, KEPT
from gguf_models import gguf_bytes, metadata_of, quantized, tensors_of
from support import refused
from tiny_model import losses_of, stored, write_safetensors

EXPECTED = json.loads(families.LOSSES.read_text())


def converted(case):
    config = families.config_of(case)
    metadata = {**metadata_of(config), "tokenizer.ggml.bos_token_id": 0}
    return metadata, tensors_of(config, families.weights_of(case))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gguf"


def refusal(path, content):
    path.write_bytes(content)
    return refused("eval", "--model", path, "--ids", stdin=b"1 2 3\n")


@pytest.mark.parametrize(
    "case",
    [
        *(
            f"llama/{name}"
            for name in ("grouped", "head-width", "attention-bias", "mlp-bias", "tied", "theta")
        ),
        *(f"llama/{name}" for name in ("epsilon", "linear", "llama3", "yarn")),
        *("qwen2", "qwen2/yarn", "qwen3", "gemma3_text"),
        *("mixtral", "qwen3_moe/normalized"),
        *(f"gemma3_text/{name}" for name in ("pattern", "thetas", "linear", "logit-cap")),
    ],
)
def test_losses_equal_transformers(path, case):
    path.write_bytes(gguf_bytes(*converted(case)))
    assert losses_of(path, [IDS], "--precision", "f32")[KEPT] == pytest.approx(EXPECTED[case], abs=5e-4)


def test_keys_that_change_nothing_and_one_that_does(path):
    metadata, tensors = converted("llama/yarn")
    idle = {
        "llama.rope.scaling.yarn_attn_factor": 0.8,
        "llama.rope.scaling.yarn_ext_factor": 1.0,
        "llama.pooling_type": 3,
        "llama.attention.sliding_window": 9,
        "llama.expert_count": 0,
        "llama.rope.scaling.attn_factor": 1.0,
    }
    path.write_bytes(gguf_bytes(metadata | idle, tensors))
    assert losses_of(path, [IDS], "--precision", "f32")[KEPT] == pytest.approx(
        EXPECTED["llama/yarn"], abs=5e-4
    )

    # llama.cpp multiplies YaRN's own factor by this.
    path.write_bytes(
        gguf_bytes(metadata | {"llama.rope.scaling.attn_factor": 0.8 / (1 + 0.1 * math.log(4))}, tensors)
    )
    assert losses_of(path, [IDS], "--precision", "f32")[KEPT] == pytest.approx(
        EXPECTED["llama/yarn-attention"], abs=5e-4
    )


def test_a_layer_that_predicts_further_tokens_is_left_out(path):
    metadata, tensors = converted("qwen3")
    metadata |= {"qwen3.block_count": 3, "qwen3.nextn_predict_layers": 1}
    path.write_bytes(
        gguf_bytes(metadata, tensors | {"blk.2.nextn.enorm.weight": tensors["output_norm.weight"]})
    )
    assert losses_of(path, [IDS], "--precision", "f32")[KEPT] == pytest.approx(EXPECTED["qwen3"], abs=5e-4)


@pytest.mark.parametrize("precision", ["f32", "i16", "bf16"])
@pytest.mark.parametrize("kind", ["F16", "BF16", "Q8_0"])
def test_narrow_weights_give_the_bits_of_their_values_in_f32(tmp_path, path, kind, precision):
    path.write_bytes(gguf_bytes(*converted("qwen3"), kind))
    weights = families.weights_of("qwen3")
    for name, tensor in weights.items():
        if tensor.ndim == 2:
            weights[name] = (quantized(tensor) if kind == "Q8_0" else stored(tensor, kind))[1]
    folder = families.write_checkpoint(tmp_path / "widened", "qwen3")
    write_safetensors(folder / "model.safetensors", weights)
    assert losses_of(path, [IDS], "--precision", precision) == losses_of(
        folder, [IDS], "--precision", precision
    )


@pytest.mark.parametrize("name", [f"blk.1.ffn_{kind}_exps.weight" for kind in ("gate", "up", "down")])
def test_a_missing_or_misshapen_stack_of_experts_is_named(path, name):
    metadata, tensors = converted("qwen3_moe/normalized")
    assert f"{name}: has shape [5, " in refusal(
        path, gguf_bytes(metadata, tensors | {name: tensors[name][1:]})
    )
    del tensors[name]
    assert f"has no weight {name};" in refusal(path, gguf_bytes(metadata, tensors))


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"general.architecture": "mamba"}, "mamba"),
        ({"general.architecture": "clip"}, "mmproj"),
        ({"llama.residual_scale": 0.5}, "residual_scale"),
        ({"general.architecture": 3}, "general.architecture"),
        ({"general.type": "adapter"}, "adapter"),
        ({"general.alignment": 24}, "general.alignment"),
        ({"llama.expert_count": 8}, "expert_used_count"),
        ({"llama.attention.max_alibi_bias": 8.0}, "max_alibi_bias"),
        ({"llama.attention.causal": False}, "causal"),
        ({"llama.attention.head_count": [4, 2]}, "head_count"),
        ({"llama.rope.dimension_count": 8}, "dimension_count"),
        ({"llama.rope.scaling.type": "other"}, "other"),
        ({"llama.rope.freq_base": float("nan")}, "freq_base"),
        ({"llama.block_count": 1}, "blk.1."),
        ({"llama.block_count": 3}, "blk.2."),
        ({"llama.feed_forward_length": 64}, "[96, 64]"),
    ],
    ids=str,
)
def test_metadata_that_cannot_be_honoured(path, change, word):
    metadata, tensors = converted("llama")
    message = refusal(path, gguf_bytes(metadata | change, tensors))
    assert path.name in message and word in message and "; " in message


def test_damaged_and_unsupported_files(path):
    metadata, tensors = converted("llama")
    whole = gguf_bytes(metadata, tensors)
    for size in (4, 20, 100, 1000, len(whole) // 2, len(whole) - 1):
        assert "truncated" in refusal(path, whole[:size])
    assert "not a GGUF file" in refusal(path, b"")
    assert "version 1" in refusal(path, b"GGUF" + struct.pack("<I", 1) + whole[8:])
    assert "big-endian" in refusal(path, b"GGUF" + struct.pack(">I", 3) + whole[8:])
    assert "claims" in refusal(path, whole[:8] + b"\xff" * 8 + whole[16:])
    assert "Q8_K" in refusal(path, gguf_bytes(metadata, tensors, "Q8_K"))
    assert "no weights" in refusal(path, gguf_bytes(metadata, {}))
