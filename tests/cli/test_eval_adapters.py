"""LoRA adapters, against what peft computed in float64."""

import json

import families
import numpy as np
import pytest
from families import IDS, write_adapter, write_checkpoint
from family_checks import assert_matches, refusal
from support import refused, tessera
from tiny_model import losses_of, write_safetensors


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


def test_the_base_is_for_every_adapter_and_for_no_whole_model(tmp_path):
    base = write_checkpoint(tmp_path / "base", "llama")
    other = write_checkpoint(tmp_path / "other", "llama/theta")
    adapter = write_adapter(tmp_path / "adapter", "llama+all", other)
    in_place = write_adapter(tmp_path / "in-place", "llama+all", base)

    def summary(*options):
        return json.loads(tessera("eval", *options, "--base", base, "--ids", "--json", stdin=b"1 2 3 4\n"))

    result = summary("--model", in_place, "--baseline", adapter, "--by", "layer")
    assert result["kl"] == 0 and [part["kl"] for part in result["parts"] if part["kl"]] == []
    table = summary("--model", base, "--model", adapter, "--baseline", in_place)["models"]
    kl = summary("--model", base, "--baseline", adapter)["kl"]
    assert {row["model"]: row["kl"] for row in table} == {str(base): kl, str(adapter): 0}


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


def test_adapter_of_experts_that_does_not_fit(tmp_path):
    base = write_checkpoint(tmp_path / "base", "qwen3_moe")
    adapter = write_adapter(tmp_path / "a", "qwen3_moe+experts", base, target_parameters=families.STACKS[:1])
    assert "leaves out model.layers.0.mlp.experts.down_proj" in refusal(adapter)
    assert "one stack of the experts" in refusal(write_adapter(adapter, "gpt_oss+experts", base))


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
