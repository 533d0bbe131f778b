"""`eval` of GPT-2 and SmolLM2 beside transformers, torch.compile and OpenVINO.

The peers run in f32, and in bf16 too where the CPU has bf16 products.
Tessera is timed as a whole process, from text. The peers are given ids, and are timed once loaded and warm.
"""

import json
import math
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness import TESSERA, Bench, Contestant, Sample, install, process, public_data, require
from real_heads import MODELS
from scoring import competitive_types, fma_peak, for_this_cpu

PEERS = ("transformers", "torch.compile", "OpenVINO")
WINDOW, WINDOWS, RECORDS, MAX_ROUNDS = 1024, 3, 80, 2


@dataclass(frozen=True)
class Model:
    name: str
    layers: int
    width: int
    key_width: int
    mlp_weights: int
    vocabulary: int
    lead_over_transformers: float  # the goal at `auto`, in f32


GPT2 = Model("GPT-2", 12, 768, 768, 2 * 768 * 3072, 50257, 1.4)
SMOLLM2 = Model("SmolLM2", 30, 576, 192, 3 * 576 * 1536, 49152, 1.5)


@dataclass(frozen=True)
class Work:
    title: str
    model: Model
    path: Path
    options: list[str]
    sequences: list[tuple[list[int], int]]  # ids, and how many of the last are scored

    def operations(self) -> float:
        """The arithmetic that the scores need: the last layer and the head count only for scored rows."""
        layers, width = self.model.layers, self.model.width
        total = 0.0
        for ids, scored in self.sequences:
            rows = len(ids) - 1
            keys_and_values = layers * rows * 2 * width * self.model.key_width
            other_products = ((layers - 1) * rows + scored) * (2 * width**2 + self.model.mlp_weights)
            attention = (layers * rows**2 - (rows - scored) ** 2) * width
            total += 2 * (
                keys_and_values + other_products + attention + scored * width * self.model.vocabulary
            )
        return total


def make_work(scratch: Path, model: Model) -> list[Work]:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODELS[model.name], local_files_only=True)
    work = []
    if wikitext := public_data("text/wikitext2-test.txt"):
        ids = tokenizer.encode(wikitext.read_text("utf-8")[: 10 * WINDOWS * WINDOW], verbose=False)
        path = scratch / f"windows-{model.name}.txt"
        path.write_text(
            tokenizer.decode(ids[: WINDOWS * WINDOW], clean_up_tokenization_spaces=False), "utf-8"
        )
        windows = [(ids[i * WINDOW : (i + 1) * WINDOW], WINDOW - 1) for i in range(WINDOWS)]
        options = ["--window", str(WINDOW), "--stride", str(WINDOW)]
        work.append(
            Work(f"eval, {model.name}, {WINDOWS} windows of {WINDOW:,}", model, path, options, windows)
        )
    if model is GPT2 and (lambada := public_data("text/lambada-test.jsonl")):
        lines = lambada.read_bytes().splitlines(keepends=True)[:RECORDS]
        path = scratch / "lambada.jsonl"
        path.write_bytes(b"".join(lines))
        records = []
        for text in (json.loads(line)["text"] for line in lines):
            ids = tokenizer.encode(text)
            records.append((ids, len(ids) - len(tokenizer.encode(text.rpartition(" ")[0].rstrip()))))
        work.append(
            Work(f"eval, {model.name}, {RECORDS} LAMBADA records", model, path, ["--last-word"], records)
        )
    return work


def start_peer(
    name: str, kind: str, model: str, sequences: Path, threads: int, running: ExitStack
) -> Contestant:
    script = Path(__file__).with_name("evaluating_peer.py")
    # -E hides the newest torch, which lacks the tracer that OpenVINO converts with.
    flags = "-BE" if name == "OpenVINO" else "-B"
    command = [sys.executable, flags, str(script), name, kind, model, str(threads), str(sequences)]
    peer = running.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    )

    def answer() -> str:
        return (peer.stdout and peer.stdout.readline()) or sys.exit(f"{name} failed")

    def once() -> Sample:
        print(file=peer.stdin, flush=True)
        seconds, loss, peak_mb = json.loads(answer())
        return Sample(seconds, peak_mb, json.dumps({"sum_nll": loss}).encode())

    answer()
    return once


def race(bench: Bench, work: Work) -> None:
    sequences = bench.scratch / "sequences.json"
    sequences.write_text(json.dumps(work.sequences))
    model = MODELS[work.model.name]
    command = [
        TESSERA,
        "eval",
        "--model",
        model,
        "--json",
        "-j",
        str(bench.threads),
        *work.options,
        str(work.path),
    ]
    with ExitStack() as running:
        peers = {
            f"{name}, {kind}": start_peer(name, kind, model, sequences, bench.threads, running)
            for kind in competitive_types()
            for name in PEERS
        }
        ours = {name: process([*command, "--precision", name]) for name in ("f32", "auto", "i16")}
        results = bench.race(work.title, peers | ours, min(bench.rounds, MAX_ROUNDS))

    summary = json.loads(results["f32"].output)
    require(summary["tokens"] == sum(scored for _, scored in work.sequences), "the same tokens are scored")
    for name, result in results.items():
        loss = json.loads(result.output)["sum_nll"]
        tolerance = 2e-2 if "bf16" in name else 2e-5
        require(math.isclose(loss, summary["sum_nll"], rel_tol=tolerance), f"the loss equals that of {name}")

    seconds = {name: result.seconds for name, result in results.items()}
    for name, wanted in zip(PEERS, (work.model.lead_over_transformers, 1, 1), strict=True):
        bench.goal(work.title, f"{name}, f32", seconds[f"{name}, f32"] / seconds["auto"], wanted)
    bench.goal(work.title, "peak memory", results["auto"].peak_mb or math.nan, 1200, " MB", at_most=True)
    at_peak = work.operations() / fma_peak(bench)
    bench.goal(f"{work.title}, f32", "the FMA peak", 100 * at_peak / seconds["f32"], 75, "%")
    fastest = min(peers, key=lambda name: seconds[name])
    bench.goal(
        f"{work.title}, i16", "--precision f32", seconds["f32"] / seconds["i16"], for_this_cpu(1.35, 1.55)
    )
    bench.goal(f"{work.title}, i16", fastest, seconds[fastest] / seconds["i16"], 1.8)


def run(bench: Bench) -> None:
    wanted = [
        work
        for model in (GPT2, SMOLLM2)
        for work in make_work(bench.scratch, model)
        if bench.wants(work.title)
    ]
    if wanted:
        install(openvino="openvino")
    for work in wanted:
        race(bench, work)
