"""Cross-entropy beside PyTorch and this machine's limits.

Tessera is timed as a whole process, PyTorch without import or loading. The memory check on 65,536 tokens
is five TFLOP, and runs only when asked for: --only 65,536.
"""

import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from harness import (
    ROOT,
    TESSERA,
    Bench,
    Contestant,
    Result,
    Sample,
    call,
    process,
    public_data,
    require,
    self_timed,
)
from real_heads import MODELS, real_head

TYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
SETTLE_SECONDS = 0.1  # PyTorch's threads spin after a call, and would slow the next contestant
PEAK_GFLOP = 100
PEAK = f"{PEAK_GFLOP} GFLOP on registers"
AUTO, IN_F32 = "tessera, f32 inputs", "tessera --precision f32"

Loss = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


def for_this_cpu(avx2: float, vnni: float) -> float:
    """Integer products are faster with VNNI, so their goals come in pairs."""
    has_vnni = re.search(r"\bavx(512)?_vnni\b", Path("/proc/cpuinfo").read_text())
    return vnni if has_vnni and os.environ.get("TESSERA_CPU") not in ("portable", "avx2") else avx2


@cache
def built_probe() -> Path:
    subprocess.run([ROOT / "tools" / "build", "scoring_probe"], check=True)
    return ROOT / "build" / "scoring_probe"


def probe(bench: Bench, mode: str, *arguments: int | Path) -> Contestant:
    return process([built_probe(), mode, bench.threads, *arguments], memory=False)


def fma_peak(bench: Bench) -> float:
    """In FLOP a second, on all of the benchmark's threads: the best of three."""
    arithmetic = self_timed(probe(bench, "fma", PEAK_GFLOP))
    return PEAK_GFLOP * 1e9 / min(arithmetic().seconds for _ in range(3))


def saved(bench: Bench, **tensors: torch.Tensor) -> dict[str, Path]:
    paths = {name: bench.scratch / f"{name}-{tensor.dtype}.npy" for name, tensor in tensors.items()}
    for name, tensor in tensors.items():
        is_bf16 = tensor.dtype == torch.bfloat16
        np.save(paths[name], tensor.view(torch.uint16).numpy().view("V2") if is_bf16 else tensor.numpy())
    subprocess.run(["sync", *paths.values()], check=True)  # or writing back would compete with the race
    return paths


def ours(bench: Bench, paths: dict[str, Path], *options: str | float, memory: bool = True) -> Contestant:
    arrays = [f"--{name}={path}" for name, path in paths.items()]
    return process([TESSERA, "score", "--json", "-j", bench.threads, *arrays, *options], memory=memory)


def theirs(loss: Callable[[], torch.Tensor]) -> Contestant:
    def once() -> Sample:
        start = time.perf_counter()
        value = float(loss())
        seconds = time.perf_counter() - start
        time.sleep(SETTLE_SECONDS)
        return Sample(seconds, output=json.dumps({"mean_nll": value}).encode())

    return once


def require_equal_losses(results: dict[str, Result]) -> None:
    """PyTorch rounds even the result of bf16 inputs to bf16, so it is held to that."""
    losses = {
        name: json.loads(r.output)["mean_nll"] for name, r in results.items() if r.output.startswith(b"{")
    }
    expected = next(iter(losses.values()))
    for name, loss in losses.items():
        tolerance = expected / 100 if "bf16" in name and "tessera" not in name else 2e-4
        require(abs(loss - expected) <= tolerance, f"{name} gives the loss {loss}, not {expected}")


def megabytes_beyond(result: Result, paths: dict[str, Path]) -> float:
    return (result.peak_mb or 0) - sum(path.stat().st_size for path in paths.values()) / 1e6


def random_head(tokens: int, depth: int, vocabulary: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Numbers that bf16 holds exactly, so that every type has the same answer."""
    hidden = torch.randn(tokens, depth).bfloat16()
    weights = torch.randn(vocabulary, depth).mul_(3 / depth**0.5).bfloat16()
    return hidden, weights, torch.randint(vocabulary, (tokens,))


def pytorch_losses(softcap: float | None) -> dict[str, Loss]:
    def capped(logits: torch.Tensor) -> torch.Tensor:
        return logits if softcap is None else logits.div_(softcap).tanh_().mul_(softcap)

    def eager(hidden: torch.Tensor, weights: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return F.cross_entropy(capped(hidden @ weights.T), targets)

    def in_tiles(
        product: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
        hidden: torch.Tensor,
        weights: torch.Tensor,
        targets: torch.Tensor,
    ) -> torch.Tensor:
        totals = [
            torch.stack(
                [capped(product(rows, part)).float().logsumexp(1) for part in weights.split(1024)]
            ).logsumexp(0)
            for rows in hidden.split(2048)
        ]
        return (torch.cat(totals) - capped((hidden.float() * weights[targets].float()).sum(1))).mean()

    def through_onednn(rows: torch.Tensor, part: torch.Tensor) -> torch.Tensor:
        """On AMD this beats the BLAS that PyTorch would choose."""
        logits: torch.Tensor = torch.ops.mkldnn._linear_pointwise(rows, part, None, "none", [], "")
        return logits

    losses: dict[str, Loss] = {
        "eager": eager,
        "torch.compile": torch.compile(eager),
        "tiled loop": partial(in_tiles, F.linear),
        "oneDNN tiles": partial(in_tiles, through_onednn),
    }
    if softcap is None:  # it has no soft cap
        losses["linear_cross_entropy"] = partial(
            F.linear_cross_entropy, options=torch.nn.LinearCrossEntropyOptions()
        )
    return losses


def competitive_types() -> list[str]:
    """Without bf16 hardware, PyTorch's bf16 products are so slow that they would only add minutes."""
    squares = {name: torch.ones(512, 512, dtype=dtype) for name, dtype in TYPES.items()}
    times = {
        name: min(call(partial(torch.mm, m, m))().seconds for _ in range(3)) for name, m in squares.items()
    }
    return [name for name in TYPES if times[name] < 1.5 * times["f32"]]


def compare_with_f32(bench: Bench, title: str, results: dict[str, Result], operations: int) -> None:
    """The goals of `auto` on f32 inputs. The race must hold AUTO, IN_F32 and PEAK."""
    peak = max(fma_peak(bench), PEAK_GFLOP * 1e9 / results[PEAK].seconds)
    print(f"  FMA peak: {peak / 1e9:.0f} GFLOP/s")
    auto, in_f32 = results[AUTO].seconds, results[IN_F32].seconds
    bench.goal(title, "--precision f32", in_f32 / auto, for_this_cpu(1.4, 1.6))
    bench.goal(title, "the FMA peak", 100 * operations / peak / auto, for_this_cpu(105, 130), "%")
    bench.goal(f"{title}, --precision f32", "the FMA peak", 100 * operations / peak / in_f32, None, "%")


def race_real_head(bench: Bench, model: str) -> None:
    """Unlike random ones, real hidden states have outliers, and likely entries to refine."""
    title = f"score --hidden, 4,096 states of {model}"
    if not bench.wants(title) or not (text := public_data("text/wikitext2-test.txt")):
        return
    paths = real_head(model, text, 4096)
    contestants = {
        IN_F32: ours(bench, paths, "--precision", "f32"),
        AUTO: ours(bench, paths),
        PEAK: self_timed(probe(bench, "fma", PEAK_GFLOP)),
    }
    results = bench.race(title, contestants, min(3, bench.rounds))
    require_equal_losses(results)
    compare_with_f32(bench, title, results, 2 * 4096 * np.load(paths["weights"], mmap_mode="r").size)


def race_hidden(
    bench: Bench, tokens: int, depth: int, vocabulary: int, softcap: float | None, lead_in_bf16: float
) -> None:
    title = f"score --hidden, {tokens:,} × {depth:,} × {vocabulary:,}{', soft cap' if softcap else ''}"
    if not bench.wants(title):
        return
    hidden, weights, targets = random_head(tokens, depth, vocabulary)
    inputs = {name: (hidden.to(dtype), weights.to(dtype)) for name, dtype in TYPES.items()}
    paths = {name: saved(bench, hidden=h, weights=w, targets=targets) for name, (h, w) in inputs.items()}
    options = ["--softcap", str(softcap)] if softcap else []
    contestants = {IN_F32: ours(bench, paths["f32"], *options, "--precision", "f32")}
    contestants |= {f"tessera, {name} inputs": ours(bench, paths[name], *options) for name in TYPES}
    for name in competitive_types():
        for method, loss in pytorch_losses(softcap).items():
            few_rows, few_targets = inputs[name][0][:64].clone(), targets[:64].clone()
            for tensor in (few_rows, few_targets):
                torch._dynamo.mark_dynamic(tensor, 0)
            loss(few_rows, inputs[name][1], few_targets)  # compiles, for any number of rows
            contestants[f"PyTorch {method}, {name}"] = theirs(partial(loss, *inputs[name], targets))
    contestants[PEAK] = self_timed(probe(bench, "fma", PEAK_GFLOP))
    results = bench.race(title, contestants, min(3, bench.rounds))
    require_equal_losses(results)

    compare_with_f32(bench, title, results, 2 * tokens * depth * vocabulary)
    peers = {name: result.seconds for name, result in results.items() if name.startswith("PyTorch")}
    best = min(peers, key=lambda name: peers[name])
    for name, wanted in ("f32", 1.25), ("bf16", lead_in_bf16):
        result, work = results[f"tessera, {name} inputs"], f"{title}, {name}"
        bench.goal(work, best, peers[best] / result.seconds, wanted)
        bench.goal(work, "memory beyond the inputs", megabytes_beyond(result, paths[name]), 100, " MB", True)


def race_logits(bench: Bench, name: str) -> None:
    title = f"score --logits, 4,096 × 50,257, {name}"
    if not bench.wants(title):
        return
    logits, targets = torch.randn(4096, 50257).mul_(3).to(TYPES[name]), torch.randint(50257, (4096,))
    paths = saved(bench, logits=logits, targets=targets)
    peer = f"F.cross_entropy, {name}"
    limits = {
        "reading the mapped file": probe(bench, "read", paths["logits"]),
        "the exponentials alone": self_timed(probe(bench, "exp", logits.numel())),
    }
    contestants = {
        "tessera": ours(bench, paths, memory=False),
        **limits,
        peer: theirs(partial(F.cross_entropy, logits, targets)),
    }
    results = bench.race(title, contestants, warm_up=True)
    require_equal_losses(results)
    slower = max(limits, key=lambda limit: results[limit].seconds)
    bench.goal(title, "F.cross_entropy", results[peer].seconds / results["tessera"].seconds, 3)
    bench.goal(title, slower, 100 * results[slower].seconds / results["tessera"].seconds, 80, "%")


def race_kernel(bench: Bench, rows: int, vocabulary: int) -> None:
    title = f"the logits kernel, {rows} × {vocabulary:,}"
    if not bench.wants(title):
        return
    logits, targets = torch.randn(rows, vocabulary) * 3, torch.randint(vocabulary, (rows,))
    loss = partial(F.cross_entropy, logits, targets)
    calls = 80_000_000 // logits.numel()

    def median_call() -> Sample:
        seconds = statistics.median(call(loss)().seconds for _ in range(calls))
        time.sleep(SETTLE_SECONDS)
        return Sample(seconds)

    contestants = {
        "tessera": self_timed(probe(bench, "kernel", *saved(bench, logits=logits, targets=targets).values())),
        "F.cross_entropy": median_call,
    }
    results = bench.race(title, contestants)
    expected = float(F.cross_entropy(logits.double(), targets))
    require(abs(float(results["tessera"].output) - expected) < 1e-4, f"{title}: the losses differ")
    bench.goal(title, "F.cross_entropy", results["F.cross_entropy"].seconds / results["tessera"].seconds, 3)


def check_memory(bench: Bench) -> None:
    title = "score --hidden, 65,536 × 768 × 50,257"
    if not bench.only or not bench.wants(title):
        return
    hidden, weights, targets = random_head(65536, 768, 50257)
    paths = saved(bench, hidden=hidden, weights=weights, targets=targets)
    result = bench.race(title, {"tessera": ours(bench, paths)}, rounds=1)["tessera"]
    bench.goal(title, "memory beyond the inputs", megabytes_beyond(result, paths), 100, " MB", at_most=True)


def run(bench: Bench) -> None:
    torch.set_num_threads(bench.threads)
    torch.manual_seed(0)
    with torch.no_grad():
        for name in TYPES:
            race_logits(bench, name)
        for rows, vocabulary in [(8, 1_000_000), *((n, v) for v in (10_000, 100_000) for n in (16, 32, 64))]:
            race_kernel(bench, rows, vocabulary)
        for model in MODELS:
            race_real_head(bench, model)
        race_hidden(bench, 4096, 768, 50257, softcap=None, lead_in_bf16=for_this_cpu(2, 1.5))
        race_hidden(bench, 2048, 2048, 49152, softcap=None, lead_in_bf16=for_this_cpu(1.8, 1.6))
        race_hidden(bench, 2048, 2304, 256000, softcap=30, lead_in_bf16=for_this_cpu(2, 1.5))
        check_memory(bench)
