"""Quantized safetensors give the bits of a checkpoint that holds their values."""

import json

import families
import numpy as np
import pytest
from gguf_models import gguf_bytes, metadata_of, tensors_of
from quantized import SCHEMES, fp8, groups_of, method, mlx, quantize, write_quantized, write_tensors
from support import cpu_levels, refused, run, tessera
from tiny_model import id_lines, losses_of

DOCUMENTS = [families.IDS[:20]]
QUERIES = "model.layers.0.self_attn.q_proj"


def losses(model, *options, **settings):
    return losses_of(model, DOCUMENTS, "-j", 1, *(options or ["--precision", "f32"]), **settings)


def summary(model, *options):
    return json.loads(
        tessera("eval", "--model", model, "--ids", "--json", *options, stdin=id_lines(DOCUMENTS))
    )


def refusal(folder, name, changed=None, **fields):
    """A tensor that is changed to None is left out."""
    tensors = {
        key: value for key, value in (quantize(name)[0] | (changed or {})).items() if value is not None
    }
    write_tensors(folder, SCHEMES[name][2], tensors, **SCHEMES[name][0] | fields)
    return refused("eval", "--model", folder, "--ids", stdin=b"1 2 3\n")


@pytest.mark.parametrize("name", SCHEMES)
def test_a_scheme_gives_the_bits_of_its_values(tmp_path, name):
    model, plain = write_quantized(tmp_path / "model", name)
    expected = losses(plain)
    assert losses(model) == expected
    assert losses(model, env={"TESSERA_CPU": cpu_levels()[0]}) == pytest.approx(expected, abs=1e-3)
    assert losses(model, "--precision", "i16") == losses(plain, "--precision", "i16")


@pytest.mark.parametrize(
    ("name", "fields", "words"),
    [
        ("awq", method("hqq"), 'quant_method "hqq"'),
        ("awq", method("awq", version="gemv"), "gemv"),
        ("awq", method("awq", group_size=64), "fits no format"),
        ("gptq8", method("gptq", bits=4, group_size=32), "fits no format"),
        ("gptq8", method("gptq", checkpoint_format="marlin"), "marlin"),
        ("gptq8", method("gptq", spinquant_config={"online_r1_rotation": True}), "spinquant_config"),
        ("gptq8", method("gptq", rotation="hadamard"), "rotation"),
        ("gptq8", method("auto-round", packing_format="auto_round", data_type="mx_fp"), "mx_fp"),
        (
            "int8",
            method("compressed-tensors", transform_config={"config_groups": {"u": {}}}),
            "transform_config",
        ),
        (
            "int8",
            method("compressed-tensors", sparsity_config={"format": "sparse-24-bitmask"}),
            "sparsity_config",
        ),
        ("int8", method("compressed-tensors", format="marlin-24"), "marlin-24"),
        ("int8", groups_of(type="codebook"), "codebook"),
        ("int8", groups_of(strategy="channel", symmetric=False), "weight_zero_point"),
        ("int8", method("gptq"), "no weight is stored so"),
        ("modelopt", method("modelopt", quant_algo="NVFP4_AWQ"), "NVFP4_AWQ"),
        ("fp8-tensor", {"quantization_config": None}, "F8_E4M3 without scales"),
        ("mlx5", {"quantization": {"bits": 5, "group_size": 32, "mode": "lattice"}}, "lattice"),
    ],
)
def test_settings_that_would_change_the_weights_are_refused_by_name(tmp_path, name, fields, words):
    assert words in refusal(tmp_path, name, **fields)


@pytest.mark.parametrize(
    ("name", "ending", "tensor", "words"),
    [
        ("gptq8", ".g_idx", np.full(64, 2, "i4"), "names the group 2, and there are 2"),
        ("gptq8", ".g_idx", np.full(64, -1, "i4"), "names the group -1"),
        ("gptq8", ".bias", np.ones(64, "f2"), "is no part of the model"),
        ("int4-reordered", ".weight_g_idx", None, "has no"),
        ("int8", ".weight", np.ones((64, 64), "f4"), "is not compressed"),
        ("int8", ".weight_scale", np.ones((1, 64), "f4"), "fits no format"),
        ("modelopt", ".weight_scale_2", None, "has no"),
        ("modelopt", ".pre_quant_scale", np.ones(64, "f4"), "is no part of the model"),
        ("llm-int8", ".weight_format", np.array(2, "u1"), "is not row by row"),
        ("llm-int8", ".weight_format", np.array(b"a", "S1"), "is not row by row"),
    ],
)
def test_a_tensor_that_does_not_fit_is_named(tmp_path, name, ending, tensor, words):
    message = refusal(tmp_path, name, {QUERIES + ending: tensor})
    assert QUERIES + ending in message and words in message


@pytest.mark.parametrize("name", SCHEMES)
def test_a_damaged_tensor_is_an_error_or_changes_nothing(tmp_path, name):
    fields, _, case = SCHEMES[name]
    random, (stored, plain) = np.random.RandomState(1), quantize(name)
    options = ["eval", "--model", tmp_path, "--ids", "-j", 1, "--json"]
    write_tensors(tmp_path, case, stored, **fields)
    expected = json.loads(tessera(*options, stdin=b"1 2 3\n"))["perplexity"]
    own = [key for key, tensor in stored.items() if tensor is not plain.get(key)]
    for key in random.choice(own, 6):
        tensor = np.atleast_1d(stored[key])
        axis = random.randint(tensor.ndim)
        damaged = [np.delete(tensor, 0, axis), tensor.repeat(2, axis), tensor[:0], tensor.ravel(), None][
            random.randint(5)
        ]
        others = {other: value for other, value in stored.items() if other != key}
        write_tensors(tmp_path, case, others if damaged is None else {**others, key: damaged}, **fields)
        result = run(*options, stdin=b"1 2 3\n")
        if result.returncode != 0:
            assert (result.returncode, result.stderr.count(b"\n")) == (1, 1), (key, result.stderr)
        else:
            assert json.loads(result.stdout)["perplexity"] == expected, key


def test_the_idle_biases_of_autogptq(tmp_path):
    model, plain = write_quantized(tmp_path / "model", "gptq8")
    write_tensors(
        model, "llama", {**quantize("gptq8")[0], f"{QUERIES}.bias": np.zeros(64, "f2")}, **SCHEMES["gptq8"][0]
    )
    assert losses(model) == losses(plain)


def test_modelopt_with_settings_in_a_file_of_their_own(tmp_path):
    model, plain = write_quantized(tmp_path / "model", "modelopt")
    (model / "config.json").write_bytes((plain / "config.json").read_bytes())
    settings = {"quantization": {"quant_algo": "NVFP4", "kv_cache_quant_algo": "FP8"}}
    (model / "hf_quant_config.json").write_text(json.dumps(settings))
    assert losses(model) == losses(plain)
    assert summary(model)["also_quantizes"] == ["activations", "kv_cache"]


def test_the_size_counts_scales_and_zero_points(tmp_path):
    model, _ = write_quantized(tmp_path / "model", "awq")
    assert summary(model)["model_bytes"] == sum(tensor.nbytes for tensor in quantize("awq")[0].values())


def test_a_baseline_whose_head_has_scales_apart_is_saved_whole(tmp_path):
    fields, scheme, case = SCHEMES["fp8-tensor"]
    head, _ = scheme(np.random.RandomState(0), (97, 64))
    tensors = quantize("fp8-tensor")[0] | {f"lm_head{ending}": tensor for ending, tensor in head.items()}
    model = write_tensors(tmp_path / "model", case, tensors, **fields)
    summary(model, "--save-baseline", tmp_path / "saved")
    assert summary(model, "--baseline", tmp_path / "saved")["kl"] == pytest.approx(0, abs=1e-9)


def test_the_names_norms_and_settings_of_mlx(tmp_path):
    """It stacks experts, turns convolutions, adds 1 to Qwen's gains, and may give any module other bits."""
    random, plain, stored = np.random.RandomState(0), families.weights_of("qwen3_next"), {}
    settings = {"bits": 3, "group_size": 32}
    for key, weight in plain.items():
        if "conv1d" in key:
            stored[key] = weight.swapaxes(1, 2)
        elif ".experts." not in key:
            stored[key] = weight + ("norm" in key and "linear_attn" not in key)
    for first in [key for key in plain if ".experts.0." in key]:
        module = first.replace("experts.0", "switch_mlp").removesuffix(".weight")
        if "down" in module:
            settings[module] = {"bits": 6, "group_size": 32}
        tensors, values = mlx(random, (6, *plain[first].shape), 6 if "down" in module else 3)
        stored |= {module + ending: tensor for ending, tensor in tensors.items()}
        plain |= {first.replace("experts.0", f"experts.{i}"): own for i, own in enumerate(values)}
    model = write_tensors(tmp_path / "model", "qwen3_next", stored, quantization=settings)
    assert losses(model) == losses(write_tensors(tmp_path / "plain", "qwen3_next", plain))


def test_a_matrix_in_gguf_with_a_scale_of_its_own(tmp_path):
    config = {**families.config_of("llama"), "rms_norm_eps": 1e-6}
    metadata, plain = metadata_of(config), tensors_of(config, families.weights_of("llama"))
    own, plain["blk.0.attn_q.weight"] = fp8(np.random.RandomState(0), (64, 64), ending=".scale")
    own |= {".scale": own[".scale"].reshape(1), ".input_scale": np.ones(1, "f4")}
    scaled = plain | {f"blk.0.attn_q{ending}": tensor for ending, tensor in own.items()}
    for name, tensors in ("plain", plain), ("scaled", scaled):
        (tmp_path / f"{name}.gguf").write_bytes(gguf_bytes(metadata, tensors))
    options = ["--precision", "f32", "--bos-id", 0]
    assert losses(tmp_path / "scaled.gguf", *options) == losses(tmp_path / "plain.gguf", *options)
    assert summary(tmp_path / "scaled.gguf", *options)["also_quantizes"] == ["activations"]
    assert "also_quantizes" not in summary(tmp_path / "plain.gguf", *options)


def test_an_adapter_on_a_quantized_base(tmp_path):
    bases = write_quantized(tmp_path / "base", "nf4-double")
    adapters = [
        families.write_adapter(tmp_path / f"adapter-{base.name}", "llama+all", base) for base in bases
    ]
    assert losses(adapters[0]) == losses(adapters[1])
