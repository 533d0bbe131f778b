"""Converts the tests' tiny checkpoints with llama.cpp's own converter, and compares the losses from `eval` on
each GGUF file with those of transformers in float64. Usage: gguf_converter LLAMA_CPP_SOURCE"""

# needs: peft pytest sentencepiece

import contextlib
import io
import json
import logging
import sys
import tempfile
import warnings
from pathlib import Path

SOURCE = Path(sys.argv[1])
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
from tiny_model import write_safetensors  # noqa: E402

CASES = """llama/llama3 llama/yarn-betas qwen2/yarn qwen3 gemma3_text/pattern mixtral qwen3_moe/normalized
qwen2_5_vl qwen3_vl qwen3_vl_moe gpt_oss gpt_oss/yarn qwen3_5 qwen3_5_text/layer-types qwen3_5_text/yarn
qwen3_5_moe lfm2 lfm2/width gemma4 gemma4_text/layer-inputs gemma4_text/shared-keys gemma4_text/keys-as-values
gemma4_text/experts"""


def convert(folder: Path, path: Path) -> None:
    """The tiny models have no tokenizer, but Gemma's converter counts its tokens."""
    tokens = {str(number): number for number in range(97)}
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": tokens}, "added_tokens": []}))
    settings = conversion.ModelBase.load_hparams(folder, False)
    converter = conversion.get_model_class(
        conversion.get_model_architecture(settings, conversion.ModelType.TEXT)
    )
    converter.no_mtp = True
    model = converter(folder, gguf.LlamaFileType.ALL_F32, path, eager=True)
    model.set_vocab = lambda: model.gguf_writer.add_bos_token_id(0)
    with contextlib.redirect_stderr(io.StringIO()):  # its progress bar
        model.write()


def error_of(case: str) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        folder, path = Path(scratch, "saved"), Path(scratch, "model.gguf")
        model = models.load(case, families.write_checkpoint(Path(scratch, "own"), case))
        model.save_pretrained(folder)
        if (
            case == "qwen3_vl_moe"
        ):  # The converter takes its stacks only as Qwen published them, inputs first.
            weights = {
                name: w.swapaxes(1, 2) if w.ndim == 3 else w for name, w in families.weights_of(case).items()
            }
            write_safetensors(folder / "model.safetensors", weights)
        convert(folder, path)
        return models.worst_error(path, models.reference_losses(model))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()
    failed = 0
    for case in CASES.split():
        error = error_of(case)
        failed += not error <= models.TOLERANCE
        print(f"{case:32} worst token {error:.1e}", flush=True)
    print(f"{failed} failed.")
    sys.exit(failed != 0)
