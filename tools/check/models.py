"""Loads the tests' tiny checkpoints and adapters with transformers and peft, saves them again with those, and
compares every token's loss from `eval` with theirs in float64. Usage: models [--write] [REGEX]

With --write it first renews what tests/cli/families.py has stored, for the cases that REGEX finds."""

# needs: peft pytest

import json
import re
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import peft
import safetensors
import torch
import transformers

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "cli"))
import families  # noqa: E402
from families import IDS, KEPT  # noqa: E402
from family_configs import CASES, TOWERS  # noqa: E402
from tiny_model import losses_of  # noqa: E402

TOLERANCE = 5e-4
OTHER_TOWER = re.compile("visual|vision|multi_modal")


def model_class(case: str) -> Any:
    if case.split("/")[0] in TOWERS:
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def tensor_lines(case: str, folder: Path) -> set[str]:
    """What transformers saves of a new model, as families.shapes_of() reads it."""
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(families.config_of(case)))
    model_class(case).from_config(transformers.AutoConfig.from_pretrained(folder)).save_pretrained(folder)
    numbers = defaultdict(list)
    with safetensors.safe_open(folder / "model.safetensors", "np") as file:
        for name in filter(lambda name: not OTHER_TOWER.search(name), file.keys()):
            line = " ".join(
                [re.sub(r"\.\d+\.", ".{{{}}}.", name), *map(str, file.get_slice(name).get_shape())]
            )
            numbers[line].append(re.findall(r"\.(\d+)\.", name))
    return {
        line.format(*(",".join(sorted({*axis})) for axis in zip(*each, strict=True)))
        for line, each in numbers.items()
    }


def load(case: str, folder: Path) -> Any:
    # The default attention leaves out Gemma 2's soft cap, and the default experts have no float64.
    model, report = model_class(case).from_pretrained(
        folder, attn_implementation="eager", experts_implementation="eager", output_loading_info=True
    )
    assert all(OTHER_TOWER.search(str(key)) for keys in report.values() for key in keys), report
    return model


def reference_losses(model: Any) -> list[float]:
    with torch.no_grad():
        logits = model.double().eval()(torch.tensor([[0, *IDS[:-1]]]), use_cache=False).logits[0]
    return list(
        torch.nn.functional.cross_entropy(logits.double(), torch.tensor(IDS), reduction="none").tolist()
    )


def saved_twice(name: str, scratch: Path) -> tuple[list[Path], list[float]]:
    """The tests' own files, then those under the names that transformers and peft use, and their losses."""
    case = name.split("+")[0]
    own = families.write_checkpoint(scratch / "base", case)
    model = load(case, own)
    if name in families.ADAPTERS:
        own = families.write_adapter(scratch / "adapter", name, own)
        model = peft.PeftModel.from_pretrained(model, own)
        model.save_pretrained(scratch / "saved")
    else:
        model.save_pretrained(scratch / "saved", save_original_format=False)
    return [own, scratch / "saved"], reference_losses(model)


def worst_error(model: Path, expected: list[float]) -> float:
    """The text comes after others that start as it does."""
    losses = losses_of(
        model,
        [IDS[:70] + IDS[:80], IDS[:100] + IDS[:50], IDS],
        "--precision",
        "f32",
        "--window",
        150,
        "-j",
        1,
    )
    return float(np.abs(np.subtract(losses[-len(IDS) :], expected)).max())


def write_lines(path: Path, stored: dict[str, Any]) -> None:
    names = [name for name in [*CASES, *families.ADAPTERS] if stored.get(name)]
    lines = (f"{json.dumps(name)}:{json.dumps(stored[name], separators=(',', ':'))}" for name in names)
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def check_losses(write: bool, chosen: str) -> int:
    failures = 0
    stored = json.loads(families.LOSSES.read_text())
    tensors = families.stored_tensors()
    for name in filter(re.compile(chosen).search, [*CASES, *families.ADAPTERS]):
        with tempfile.TemporaryDirectory() as scratch:
            if write and name in CASES:
                inherited = tensors[name.split("/")[0]] if "/" in name else []
                tensors[name] = sorted(tensor_lines(name, Path(scratch, "new")) ^ {*inherited})
                write_lines(families.TENSORS, tensors)
            folders, expected = saved_twice(name, Path(scratch))
            if write:
                stored[name] = [round(loss, 5) for loss in expected[KEPT]]
                write_lines(families.LOSSES, stored)
            error = np.max([worst_error(folder, expected) for folder in folders])
        stale = not np.allclose(stored[name], expected[KEPT], rtol=0, atol=1e-4)
        failures += stale or not error <= TOLERANCE
        print(f"{name:32} worst token {error:.1e}{'; the stored losses differ' if stale else ''}", flush=True)
    return failures


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    patterns = [word for word in sys.argv[1:] if word != "--write"]
    failed = check_losses("--write" in sys.argv, "|".join(patterns))
    print(f"{failed} failed.")
    sys.exit(failed != 0)
