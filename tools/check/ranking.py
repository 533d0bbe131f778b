"""Ranks eight of llama-quantize's types of SmolLM2, finds a damaged tensor, and makes a mix of its own.

llama-quantize and llama-perplexity must be on the PATH. The GGUF files and the pages stay in FOLDER, and a
later run uses the stock types that it finds there. Run it on a quiet machine, since it compares times.
"""

# needs: gguf pytest

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests" / "cli"))
from support import tessera

SMOL = Path(hf_hub_download("HuggingFaceTB/SmolLM2-135M", "config.json", local_files_only=True)).parent
TYPES = ["Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q5_0", "Q3_K_M", "Q4_0", "Q2_K"]
MANUALS_MIX = ["attn_[kv]=q8_0", "ffn_down=q5_k", "ffn_(up|gate)=q5_0"]
DAMAGED = "blk.17.attn_k"  # the converter permutes its rows


def output_of(*command: object) -> str:
    return subprocess.check_output(
        [*map(str, command)], stderr=subprocess.STDOUT, text=True, errors="replace"
    )


def evaluate(models: Iterable[Path], *options: object) -> tuple[dict[str, Any], float]:
    """The summary, and the seconds that it took."""
    start = time.perf_counter()
    output = tessera("eval", *(f"--model={model}" for model in models), "--json", *options)
    return json.loads(output), time.perf_counter() - start


def verdict(claim: str, holds: bool) -> bool:
    print(f"{'ok    ' if holds else 'FAILED'} {claim}", flush=True)
    return holds


class Check:
    def __init__(self, text: Path, folder: Path, scale: float) -> None:
        self.folder, self.scale = folder, scale
        self.tokenizer = Tokenizer.from_file(str(SMOL / "tokenizer.json"))
        self.text = text.read_text("utf-8")
        self.original = folder / "BF16.gguf"
        self.stock = [folder / f"{kind}.gguf" for kind in TYPES]
        if not self.original.exists():
            from llama_perplexity import write_gguf
            from safetensors.torch import load_file

            weights = {name: t.float().numpy() for name, t in load_file(SMOL / "model.safetensors").items()}
            config = json.loads((SMOL / "config.json").read_text())
            write_gguf(self.original, config, weights, "BF16", bos=False)
        for path in self.stock:
            if not path.exists():
                output_of("llama-quantize", self.original, path, path.stem)

    def excerpt(self, tokens: int, window: int, start: int = 0) -> list[object]:
        """The options for so many tokens, from that character on."""
        tokens, window = round(tokens * self.scale), round(window * self.scale)
        ids = self.tokenizer.encode(self.text[start : start + 20 * tokens]).ids[:tokens]
        path = self.folder / f"text-{start}-{tokens}.txt"
        path.write_text(self.tokenizer.decode(ids), "utf-8")
        return [path, "--window", window]

    def in_f32(self, model: Path, name: str) -> Path:
        output_of("llama-quantize", "--allow-requantize", model, self.folder / name, "F32")
        return self.folder / name

    def table(self) -> Iterator[bool]:
        text, saved = self.excerpt(1024, 512), self.folder / "original.baseline"
        plain = sum(evaluate([model], *text)[1] for model in [self.original, *self.stock])
        page = self.folder / "types.html"
        together, seconds = evaluate(self.stock, "--baseline", self.original, *text, "-o", page)
        claim = f"one run took {seconds:.1f} s, {seconds / plain:.2f} times nine plain runs"
        yield verdict(claim, seconds <= 1.15 * plain)
        evaluate([self.original], *text, "--save-baseline", saved)
        alone = [evaluate([model], "--baseline", saved, *text)[0] for model in self.stock]
        rows = [row | {"baseline": str(saved)} for row in together["models"]]
        yield verdict("each row equals that of a run of its own", rows == alone)

    def llama(self) -> Iterator[bool]:
        """llama.cpp may round a quantized matrix's inputs to 8 bits, so it gets two types in f32 too."""
        path, _, window = text = self.excerpt(520, 256)
        logits = self.folder / "original.logits"
        options = ["-f", path, "-c", window, "-b", window, "--no-escape", "--kl-divergence-base", logits]
        output_of("llama-perplexity", "-m", self.in_f32(self.original, "wide.gguf"), *options)

        def theirs(model: Path) -> float:
            output = output_of("llama-perplexity", "-m", model, *options, "--kl-divergence")
            # A row for each chunk has the means so far: of perplexity, of its log ratio, and of KL.
            return float(re.findall(r"(?m)^ +\d+(?: +\S+ ± +\S+){2} +(\S+) ±", output)[-1])

        rows = evaluate(self.stock, "--baseline", self.original, "--llama-cpp", *text)[0]["models"]
        for model, row in zip(self.stock, rows, strict=True):
            ours, rounded = row["kl"], theirs(model)
            claim = f"{model.stem}: KL {ours:.6f}, and llama-perplexity's"
            yield verdict(f"{claim} {rounded:.6f}", abs(rounded - ours) <= 0.002 + 0.05 * ours)
            if model.stem in ("Q8_0", "Q4_K_M"):
                exact = theirs(self.in_f32(model, "wide.gguf"))
                yield verdict(f"{claim} in f32 {exact:.6f}", abs(exact - ours) <= 5e-5 + 0.005 * ours)
        (self.folder / "wide.gguf").unlink()

    def damage(self) -> Iterator[bool]:
        model = Path(shutil.copy(self.stock[0], self.folder / "damaged.gguf"))
        swapped = self.in_f32(self.original, "swapped.gguf")
        ours, theirs = (
            next(each for each in gguf.GGUFReader(path, "r+").tensors if each.name == f"{DAMAGED}.weight")
            for path in (model, swapped)
        )
        ours.data[:] = ours.data[::-1]  # less would hide behind what Q8_0 does to blk.11.ffn_down
        theirs.data[:] = gguf.dequantize(ours.data, ours.tensor_type)
        options = ["--baseline", SMOL, *self.excerpt(48, 24)]
        worst = evaluate([model], *options, "--by", "tensor")[0]["parts"][0]
        expected = evaluate([swapped], *options)[0]["kl"]
        yield verdict(f"{worst['name']} is ranked first", worst["name"] == DAMAGED)
        claim = f"its KL is {worst['kl']:.7f}, and that of the swapped file {expected:.7f}"
        yield verdict(claim, bool(np.isclose(worst["kl"], expected, rtol=1e-4, atol=0)))
        model.unlink()
        swapped.unlink()

    def layers(self) -> Iterator[bool]:
        model, text = [self.folder / "Q4_0.gguf"], self.excerpt(512, 256)
        options = ["--baseline", self.original, *text]
        result, seconds = evaluate(model, *options, "--by", "layer", "-o", self.folder / "layers.html")
        each = seconds / sum(part["name"].startswith("blk.") for part in result["parts"])
        paired, plain = evaluate(model, *options)[1], evaluate(model, *text)[1]
        claim = f"a layer took {each:.2f} s, {each / paired:.2f} of a run"
        yield verdict(f"{claim} ({each / plain:.2f} of one with no baseline)", each <= 0.65 * paired)

    def mix(self) -> Iterator[bool]:
        """Gives 8 bits to the tensors of Q4_0 that lose most for their size, up to the size of Q4_K_M."""
        start, stock, mixed = (self.folder / f"{name}.gguf" for name in ("Q4_0", "Q4_K_M", "mix"))
        options = ["--baseline", self.original, *self.excerpt(192, 96, start=600_000)]
        parts = evaluate([start], *options, "--by", "tensor", "-o", self.folder / "tensors.html")[0]["parts"]
        room, chosen = stock.stat().st_size - start.stat().st_size, []
        for part in sorted(parts, key=lambda part: -part["kl"] / part["bytes"]):
            growth = part["baseline_bytes"] * 8.5 / 16 - part["bytes"]
            if part["differs"] and 0 < growth <= room:
                room -= growth
                chosen += ["--tensor-type", f"{part['pattern']}=q8_0"]
        output_of("llama-quantize", *chosen, self.original, mixed, "Q4_0")
        by_kind = [word for each in MANUALS_MIX for word in ("--tensor-type", each)]
        output_of("llama-quantize", *by_kind, self.original, self.folder / "kinds.gguf", "Q4_0")
        models = [f"--model={self.folder / name}.gguf" for name in ("mix", "kinds", "Q5_0", "Q4_K_M")]
        print(tessera("eval", *models, "--baseline", self.original, *self.excerpt(1024, 512)).decode())
        claim = f"the patterns raised {len(chosen) // 2} tensors, by the bytes that were expected"
        yield verdict(claim, abs(stock.stat().st_size - room - mixed.stat().st_size) < 4096)


if __name__ == "__main__":
    steps = ["table", "llama", "damage", "layers", "mix"]
    parser = argparse.ArgumentParser(prog="tools/check/run ranking", description=__doc__)
    parser.add_argument("file", type=Path, help="wikitext2-test.txt")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=steps, default=steps)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of tokens")
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    check = Check(arguments.file, arguments.folder, arguments.scale)
    results = [holds for step in arguments.only for holds in getattr(check, step)()]
    sys.exit(0 if all(results) else "a claim does not hold")
