"""Loads the tests' tiny checkpoints and adapters with transformers and peft, saves them again with those, and
compares every token's loss from `eval` with theirs in float64."""

# needs: gguf peft pytest

import json
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import peft
import torch
import transformers

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "cli"))
import families  # noqa: E402
from tiny_model import losses_of  # noqa: E402

TOLERANCE = 5e-4


def load(folder: Path) -> Any:
    # The default attention leaves out Gemma 2's soft cap.
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, attn_implementation="eager", output_loading_info=True
    )
    assert not any(report.values()), report
    return model


def reference_losses(model: Any) -> list[float]:
    with torch.no_grad():
        logits = model.double().eval()(torch.tensor([[0, *families.IDS[:-1]]])).logits[0]
    return list(
        torch.nn.functional.cross_entropy(logits, torch.tensor(families.IDS), reduction="none").tolist()
    )


def saved_again(scratch: Path) -> Iterator[tuple[str, Path, list[float]]]:
    for number, name in enumerate([*families.CASES, *families.ADAPTERS]):
        base = families.write_checkpoint(scratch / f"base-{number}", name.split("+")[0])
        model = load(base)
        if name in families.ADAPTERS:
            adapter = families.write_adapter(scratch / f"adapter-{number}", name, base)
            model = peft.PeftModel.from_pretrained(model, adapter)
        elif name == "mistral/layer-types":
            # transformers reads this as another architecture, and would save it under that name.
            yield name, base, reference_losses(model)
            continue
        model.save_pretrained(scratch / f"saved-{number}")
        yield name, scratch / f"saved-{number}", reference_losses(model)


def check_losses(write: bool) -> int:
    failures = 0
    stored = {} if write else json.loads(families.LOSSES.read_text())
    with tempfile.TemporaryDirectory() as scratch:
        for name, folder, expected in saved_again(Path(scratch)):
            kept = stored.setdefault(name, [round(loss, 5) for loss in expected[families.KEPT]])
            error = np.abs(
                np.subtract(losses_of(folder, [families.IDS], "--precision", "f32"), expected)
            ).max()
            stale = not np.allclose(kept, expected[families.KEPT], rtol=0, atol=1e-4)
            failures += stale or not error <= TOLERANCE
            print(f"{name:26} worst token {error:.1e}{'; the stored losses differ' if stale else ''}")
    if write:
        lines = (
            f"{json.dumps(name)}:{json.dumps(kept, separators=(',', ':'))}" for name, kept in stored.items()
        )
        families.LOSSES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return failures


def check_quantized_types() -> int:
    """The checksums in the C++ test must be those of the gguf package's values for the same bytes."""
    source = (ROOT / "tests" / "tensor" / "test_quantized.cpp").read_text()
    cases = re.findall(r"\{ElementType::(\w+), (0x\w+)\}", source)
    failures = int(len(cases) != 12)
    for name, checksum in cases:
        kind = gguf.GGMLQuantizationType[name.upper()]
        count = 256 * gguf.GGML_QUANT_SIZES[kind][1]
        blocks = (np.random.RandomState(1).randint(0, 2**32, count, "u4") >> 24).astype("u1")
        values = gguf.dequantize(blocks, kind)
        bits = np.where(np.isnan(values), np.uint32(0), values.view("u4")).astype("u8")
        expected = int((bits * (2 * np.arange(bits.size, dtype="u8") + 1)).sum())
        failures += expected != int(checksum, 16)
        print(f"{name:26} checksum {expected:#x}{'' if expected == int(checksum, 16) else ' differs'}")
    return failures


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    failed = check_quantized_types() + check_losses("--write" in sys.argv)
    print(f"{failed} failed.")
    sys.exit(failed != 0)
