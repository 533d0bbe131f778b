"""`eval --by`, against checkpoints that were built with one part swapped."""

import json
import re

import families
import pytest
from gguf_models import gguf_bytes, metadata_of, tensors_of
from sharded import shards
from support import refused, tessera, warnings
from test_eval_baseline import QUESTIONS, make_model, save, write_records
from tiny_model import id_lines, write_safetensors

PIPE = {"stdin": id_lines([families.IDS[:14], families.IDS[14:40]])}


def summary(model, baseline, *options):
    words = ["--model", model, "--baseline", baseline, "--ids", "--json", *options]
    return json.loads(tessera("eval", *words, **PIPE))


def noisy(weights, spread=0.05):
    return {
        name: tensor * families.random_tensor(name + "noise", tensor.shape, 1, spread)
        for name, tensor in weights.items()
    }


def write(path, case, weights):
    config = families.config_of(case)
    if path.suffix == ".gguf":
        metadata = {**metadata_of(config), "tokenizer.ggml.bos_token_id": 0}
        path.write_bytes(gguf_bytes(metadata, tensors_of(config, weights)))
    else:
        write_safetensors(families.write_checkpoint(path, case) / "model.safetensors", weights)
    return path


def names_in(part, case, weights):
    """The checkpoint's tensors whose GGUF names the part's pattern finds."""
    config = families.config_of(case)
    return [
        name for name in weights if re.search(part["pattern"], *tensors_of(config, {name: weights[name]}))
    ]


@pytest.mark.parametrize(
    ("case", "division", "baseline", "model"),
    [
        ("llama/attention-bias", "tensor", "baseline", "model.gguf"),
        ("llama/tied", "kind", "baseline.gguf", "model"),
        ("llama/grouped", "layer", "baseline.gguf", "model.gguf"),
        ("qwen3", "layer", "baseline", "model"),
        ("gemma3_text", "kind", "baseline", "model.gguf"),
        ("mixtral", "kind", "baseline", "model.gguf"),
    ],
)
def test_each_part_has_the_kl_of_a_checkpoint_with_it_swapped(tmp_path, case, division, baseline, model):
    weights = families.weights_of(case)
    changed = noisy(weights)
    baseline, model = write(tmp_path / baseline, case, weights), write(tmp_path / model, case, changed)
    result = summary(model, baseline, "--by", division)
    parts = result.pop("parts")
    assert result == summary(model, baseline)
    assert [part["kl"] for part in parts] == sorted((part["kl"] for part in parts), reverse=True)

    members = [names_in(part, case, weights) for part in parts]
    assert sorted(name for names in members for name in names) == sorted(weights)
    swapped = []
    for part, names in zip(parts, members, strict=True):
        assert part["bytes"] == part["baseline_bytes"] == sum(4 * weights[name].size for name in names)
        own = weights | {name: changed[name] for name in names}
        swapped += ["--model", write(tmp_path / f"{part['name']}.swapped{baseline.suffix}", case, own)]
    # In another layout, sums come in another order.
    tolerance = {"rel": 0, "abs": 0} if model.suffix == baseline.suffix else {"rel": 1e-3, "abs": 2e-6}
    for part, row in zip(parts, summary(swapped[1], baseline, *swapped[2:])["models"], strict=True):
        assert (part["kl"], part["kl_stderr"]) == pytest.approx((row["kl"], row["kl_stderr"]), **tolerance)


def test_a_damaged_tensor_comes_first(tmp_path):
    weights, damaged = families.weights_of("llama"), "model.layers.1.self_attn.k_proj.weight"
    changed = noisy(weights, 0.01) | noisy({damaged: weights[damaged]}, 0.5)
    model, baseline = write(tmp_path / "m.gguf", "llama", changed), write(tmp_path / "b", "llama", weights)
    for division, name, pattern in [
        ("tensor", "blk.1.attn_k", r"^blk\.1\.attn_k\."),
        ("layer", "blk.1", r"^blk\.1\."),
        ("kind", "attn_k", r"^blk\.\d+\.attn_k\."),
    ]:
        worst = summary(model, baseline, "--by", division)["parts"][0]
        assert (worst["name"], worst["pattern"]) == (name, pattern)


def test_patterns_find_the_tensors_that_a_converter_fuses(tmp_path):
    model = families.write_checkpoint(tmp_path / "model", "qwen3_5_text")
    patterns = {part["name"]: part["pattern"] for part in summary(model, model, "--by", "kind")["parts"]}
    for tensor, kinds in {
        "attn_qkv": {"attn_qkv"},
        "attn_gate": {"attn_gate"},
        "attn_qkv_gate": {"attn_qkv", "attn_gate"},
        "ssm_beta_alpha": {"ssm_beta", "ssm_alpha"},
    }.items():
        assert {kind for kind in patterns if re.search(patterns[kind], f"blk.0.{tensor}.weight")} == kinds


def test_an_adapter_differs_only_where_it_adapts(tmp_path):
    base = families.write_checkpoint(tmp_path / "base", "llama")
    adapter = families.write_adapter(tmp_path / "adapter", "llama+plain", base)
    parts = {part["name"]: part for part in summary(adapter, base, "--by", "kind")["parts"]}
    assert {name for name, part in parts.items() if part["differs"]} == {"attn_q", "attn_v"}
    assert all(part["differs"] == (part["kl"] > 0) for part in parts.values())

    _, updates = families.adapter_of("llama+plain")
    only_values = families.write_adapter(tmp_path / "values", "llama+plain", base, target_modules=["v_proj"])
    kept = {name: tensor for name, tensor in updates.items() if "v_proj" in name}
    write_safetensors(only_values / "adapter_model.safetensors", kept)
    assert parts["attn_v"]["kl"] == summary(only_values, base)["kl"]

    table = tessera("eval", "--model", adapter, "--baseline", base, "--ids", "--by", "kind", **PIPE).decode()
    rows = [line.split()[:2] for line in table.split("\n\n")[0].splitlines()]
    assert rows == [["kind", "kl"], *([name, f"{parts[name]['kl']:.6f}"] for name in [*parts][:2])]
    assert f"equal in both: {len(parts) - 2} of {len(parts)} parts" in table


@pytest.mark.parametrize(
    ("case", "tables"),
    [("gemma2+all", {"token_embd": False}), ("llama/tied+lora-head", {"token_embd": False, "output": True})],
)
def test_tied_tables_are_one_part_unless_an_adapter_unties_them(tmp_path, case, tables):
    base = families.write_checkpoint(tmp_path / "base", case.split("+")[0])
    parts = summary(families.write_adapter(tmp_path / "adapter", case, base), base, "--by", "kind")["parts"]
    assert {
        part["name"]: part["differs"] for part in parts if part["name"] in ("token_embd", "output")
    } == tables


def test_choices_shards_and_the_other_outputs(tmp_path):
    """The one tensor that differs has all of the model's KL."""
    model, baseline = make_model(tmp_path / "model", 1), make_model(tmp_path / "baseline", 1)
    changed = noisy({"h.1.mlp.c_fc.weight": model.weights["h.1.mlp.c_fc.weight"]}, 0.3)
    write_safetensors(model.folder / "model.safetensors", model.weights | changed)
    questions = write_records(tmp_path / "questions.jsonl", 3 * QUESTIONS)
    words = ["--model", model.folder, "--baseline", baseline.folder, questions]
    files = {
        name: tmp_path / f"{name[2:]}.jsonl" for name in ("--per-document", "--debug-file", "--save-baseline")
    }
    files["--save-baseline"] = tmp_path / "saved.baseline"

    def with_files(*options):
        output = tessera(
            "eval", *words, "--json", *options, *(word for pair in files.items() for word in pair)
        )
        return json.loads(output), [path.read_bytes() for path in files.values()]

    (result, written), (plain, expected) = with_files("--by", "tensor"), with_files()
    worst = result["parts"][0]
    assert (worst["name"], worst["kl"], worst["kl_stderr"]) == (
        "blk.1.ffn_up",
        plain["kl"],
        plain["kl_stderr"],
    )
    assert written == expected
    parts = shards("eval", 3, tmp_path / "parts", *words, "--by", "tensor")
    assert json.loads(tessera("merge", "--json", *parts)) == result


def test_parts_that_make_up_for_each_other_get_a_warning(tmp_path):
    weights = families.weights_of("llama")
    up, down = (f"model.layers.0.mlp.{name}_proj.weight" for name in ("up", "down"))
    model = write(tmp_path / "model", "llama", weights | {up: weights[up] * 4, down: weights[down] / 4})
    words = ["eval", "--model", model, "--baseline", write(tmp_path / "baseline", "llama", weights), "--ids"]
    assert re.match(r"blk.0.ffn_(up|down) alone", warnings(*words, "--by", "tensor", **PIPE))
    assert not warnings(*words, "--by", "layer", **PIPE)


def test_what_has_no_parts_is_refused(tmp_path):
    model = families.write_checkpoint(tmp_path / "model", "llama")
    words = ["eval", "--model", model, "--ids", "--by", "layer"]
    assert "--by needs --baseline" in refused(*words, code=2, **PIPE)
    saved = save(model, "--ids", **PIPE)
    assert "--by needs the baseline's weights" in refused(*words, "--baseline", saved, code=2, **PIPE)
    other = families.write_checkpoint(tmp_path / "other", "qwen3")
    assert str(other) in refused(*words, "--baseline", other, **PIPE)
