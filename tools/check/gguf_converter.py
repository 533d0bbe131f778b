"""Converts the tests' tiny checkpoints with llama.cpp's own converter, and compares the losses from `eval` on
each GGUF file with those of transformers in float64.
Usage: gguf_converter [REGEX]"""

# needs: peft pytest sentencepiece

import contextlib
import io
import json
import logging
import re
import shutil
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

from references import llama_cpp_source

SOURCE = llama_cpp_source()
sys.path[:0] = [
    str(SOURCE),
    str(SOURCE / "gguf-py"),
    str(Path(__file__).resolve().parents[2] / "tests" / "cli"),
]
import conversion  # noqa: E402
import families  # noqa: E402
import gguf  # noqa: E402
import models  # noqa: E402
import transformers  # noqa: E402
from family_configs import YARN, config_of  # noqa: E402
from support import tessera  # noqa: E402
from tiny_model import id_lines, write_safetensors  # noqa: E402

CASES = """llama/llama3 llama/yarn-betas qwen2/yarn qwen3 gemma3_text/pattern mixtral qwen3_moe/normalized
qwen2_5_vl qwen3_vl qwen3_vl_moe gpt_oss gpt_oss/yarn qwen3_5 qwen3_5_text/layer-types qwen3_5_text/yarn
qwen3_5_moe lfm2 lfm2/width gemma4 gemma4_text/layer-inputs gemma4_text/shared-keys gemma4_text/keys-as-values
gemma4_text/experts smollm3/no-rope-layers mistral3 mistral3/ministral3 ministral3/query-growth gemma3
granite/multipliers granite/biases granitemoehybrid/multipliers granitemoehybrid/mamba
granitemoehybrid/attention granitemoehybrid/dense-attention
olmo2 olmo3/yarn olmo3/layer-types olmoe glm4_moe/groups glm4_moe/weights glm4_moe/attention qwen3_next
deepseek_v3/groups deepseek_v3/plain-queries deepseek_v3/yarn nemotron_h nemotron_h/experts nemotron_h/biases
phi3/sliding phi3/partial phi3/longrope phi3/longrope-long gemma2/attention-cap gpt2 gpt_neox/rotary
gpt_neox/sequential"""

# The format cannot say everything that a config can, so these cases are changed to what it can.
CHANGES: dict[str, dict[str, Any]] = {
    "deepseek_v3/yarn": {"rope_scaling": {**YARN, "mscale": 0.7, "mscale_all_dim": 0.7}},
    "gemma3": {"text_config": {**config_of("gemma3")["text_config"], "sliding_window_pattern": 6}},
    "gpt_neox/rotary": {"rotary_emb_base": 10000},
    "granitemoehybrid/mamba": {"time_step_limit": [0.0, 1e9]},
}

# The converter reads these as they were published, and transformers now saves them in other ways.
AS_PUBLISHED: dict[str, dict[str, Any]] = {
    "gpt2": {"n_ctx": 256, "n_embd": 64, "n_head": 4},
    "gpt_neox": {"rotary_pct": 0.25, "rope_parameters": None},
    "granitemoehybrid": {},
    "nemotron_h": {"mamba_d_head": 10}
    | dict.fromkeys(["layers_block_type", "num_experts_per_tok", "n_routed_experts"]),
}


def convert(folder: Path, path: Path) -> None:
    """The tiny models have no tokenizer, but Gemma's converter counts its tokens."""
    tokens = {str(number): number for number in range(97)}
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": tokens}, "added_tokens": []}))
    settings = json.loads((folder / "config.json").read_text())
    if settings["model_type"] not in AS_PUBLISHED:
        settings = conversion.ModelBase.load_hparams(folder, False)
    converter = conversion.get_model_class(
        conversion.get_model_architecture(settings, conversion.ModelType.TEXT)
    )
    converter.no_mtp = True
    model = converter(folder, gguf.LlamaFileType.ALL_F32, path, eager=True, hparams=settings)
    model = getattr(model, "impl", model)  # Mistral 3's converter chooses another
    model.set_vocab = lambda: model.gguf_writer.add_bos_token_id(0)
    if model.model_arch == gguf.MODEL_ARCH.GPT2:  # It takes the MLP to have GPT-2's own width.
        write_width = model.gguf_writer.add_feed_forward_length
        model.gguf_writer.add_feed_forward_length = lambda _: write_width(settings["n_inner"])
    with contextlib.redirect_stderr(io.StringIO()):  # its progress bar
        model.write()


def save_as_published(case: str, model: Any, folder: Path) -> None:
    model.save_pretrained(folder)
    family = case.split("/")[0]
    if family in AS_PUBLISHED:
        config = json.loads((folder / "config.json").read_text()) | AS_PUBLISHED[family]
        config |= config_of(case) | CHANGES.get(case, {})
        (folder / "config.json").write_text(json.dumps({k: v for k, v in config.items() if v is not None}))
    if case == "qwen3_vl_moe":  # Qwen's stacks have their inputs first.
        weights = {
            name: w.swapaxes(1, 2) if w.ndim == 3 else w for name, w in families.weights_of(case).items()
        }
        write_safetensors(folder / "model.safetensors", weights)


def kl_by_part(baseline: Path, model: Path) -> dict[str, float]:
    options = ["--baseline", baseline, "--model", model, "--by", "kind", "--precision", "f32", "-j", 1]
    summary = json.loads(tessera("eval", *options, "--ids", "--json", stdin=id_lines([families.IDS[:24]])))
    return {part["name"]: part["kl"] for part in summary["parts"]}


def graft_error(case: str, scratch: Path) -> float:
    """Beside a third model, each part of the GGUF file must do what that of its checkpoint does."""
    own, converted, third = scratch / "own", scratch / "model.gguf", scratch / "third"
    shutil.copytree(own, third, dirs_exist_ok=True)
    weights = families.weights_of(case)
    noisy = {
        name: w + families.random_tensor(f"noise {name}", w.shape, 0, 0.03) for name, w in weights.items()
    }
    write_safetensors(third / "model.safetensors", noisy)
    pairs = [
        (kl_by_part(third, own), kl_by_part(third, converted)),
        (kl_by_part(own, third), kl_by_part(converted, third)),
    ]
    assert all(expected and expected.keys() == found.keys() for expected, found in pairs), pairs
    return max(abs(expected[part] - found[part]) for expected, found in pairs for part in expected)


def error_of(case: str, scratch: Path) -> float:
    own = families.write_checkpoint(scratch / "own", case, **CHANGES.get(case, {}))
    model = models.load(case, own)
    save_as_published(case, model, scratch / "saved")
    convert(scratch / "saved", scratch / "model.gguf")
    return models.worst_error(scratch / "model.gguf", models.reference_losses(model))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()
    failed = 0
    for case in filter(re.compile("|".join(sys.argv[1:])).search, CASES.split()):
        with tempfile.TemporaryDirectory() as scratch:
            error = error_of(case, Path(scratch))
            part_error = graft_error(case, Path(scratch))
        failed += not (error <= models.TOLERANCE and part_error <= 1e-5)
        print(f"{case:32} worst token {error:.1e}, worst part of --by {part_error:.1e}", flush=True)
    print(f"{failed} failed.")
    sys.exit(failed != 0)
