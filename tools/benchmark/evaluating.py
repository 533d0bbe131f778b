"""`eval` of GPT-2 beside transformers, torch.compile and OpenVINO, all in f32.

Tessera is timed as a whole process, from text. The peers are given ids, and are timed once loaded and warm.
"""

import importlib.util
import json
import math
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, TESSERA, Bench, Contestant, Sample, process, public_data, require
from scoring import fma_peak

MODEL = "openai-community/gpt2"
PEERS = ("transformers", "torch.compile", "OpenVINO")
WINDOW, WIDTH, LAYERS, VOCABULARY = 1024, 768, 12, 50257
WINDOWS, RECORDS, MOST_ROUNDS = 3, 80, 2


@dataclass(frozen=True)
class Work:
    title: str
    path: Path
    options: list[str]
    passages: list[tuple[list[int], int]]  # ids, and how many of the last are scored

    def operations(self) -> float:
        """The arithmetic that the scores need: the last layer and the head count only for scored rows."""
        total = 0.0
        for ids, scored in self.passages:
            rows = len(ids) - 1
            keys_and_values = LAYERS * rows * 2 * WIDTH**2
            other_products = ((LAYERS - 1) * rows + scored) * 10 * WIDTH**2
            attention = (LAYERS * rows**2 - (rows - scored) ** 2) * WIDTH
            total += 2 * (keys_and_values + other_products + attention + scored * WIDTH * VOCABULARY)
        return total


def make_work(scratch: Path) -> list[Work]:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(MODEL, local_files_only=True)
    work = []
    if wikitext := public_data("text/wikitext2-test.txt"):
        ids = tokenizer.encode(wikitext.read_text("utf-8")[: 10 * WINDOWS * WINDOW], verbose=False)
        path = scratch / "windows.txt"
        path.write_text(
            tokenizer.decode(ids[: WINDOWS * WINDOW], clean_up_tokenization_spaces=False), "utf-8"
        )
        windows = [(ids[i * WINDOW : (i + 1) * WINDOW], WINDOW - 1) for i in range(WINDOWS)]
        work.append(Work(f"eval, {WINDOWS} windows of {WINDOW:,}", path, ["--stride", str(WINDOW)], windows))
    if lambada := public_data("text/lambada-test.jsonl"):
        lines = lambada.read_bytes().splitlines(keepends=True)[:RECORDS]
        path = scratch / "lambada.jsonl"
        path.write_bytes(b"".join(lines))
        records = []
        for text in (json.loads(line)["text"] for line in lines):
            ids = tokenizer.encode(text)
            records.append((ids, len(ids) - len(tokenizer.encode(text.rpartition(" ")[0].rstrip()))))
        work.append(Work(f"eval, {RECORDS} LAMBADA records", path, ["--last-word"], records))
    return work


def start_peer(name: str, passages: Path, threads: int, running: ExitStack) -> Contestant:
    script = Path(__file__).with_name("evaluating_peer.py")
    command = [sys.executable, "-B", str(script), name, MODEL, str(threads), str(passages)]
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
    passages = bench.scratch / "passages.json"
    passages.write_text(json.dumps(work.passages))
    ours = process(
        [TESSERA, "eval", "--model", MODEL, "--json", "-j", bench.threads, *work.options, work.path]
    )
    with ExitStack() as running:
        contestants = {name: start_peer(name, passages, bench.threads, running) for name in PEERS}
        results = bench.race(work.title, {**contestants, "tessera": ours}, min(bench.rounds, MOST_ROUNDS))

    tessera = results["tessera"]
    summary = json.loads(tessera.output)
    require(summary["tokens"] == sum(scored for _, scored in work.passages), "the same tokens are scored")
    for name in PEERS:
        loss = json.loads(results[name].output)["sum_nll"]
        require(math.isclose(loss, summary["sum_nll"], rel_tol=2e-5), f"the loss equals that of {name}")

    at_peak = work.operations() / fma_peak(bench)
    ratio_is_less = results["transformers"].seconds / 1.4 > at_peak / 0.8  # the goal is the lesser of the two
    for name, wanted in zip(PEERS, (1.4 if ratio_is_less else None, 1, 1), strict=True):
        bench.goal(work.title, name, results[name].seconds / tessera.seconds, wanted)
    bench.goal(
        work.title, "the FMA peak", 100 * at_peak / tessera.seconds, None if ratio_is_less else 80, "%"
    )
    bench.goal(work.title, "peak memory", tessera.peak_mb or math.nan, 1200, " MB", at_most=True)


def run(bench: Bench) -> None:
    wanted = [work for work in make_work(bench.scratch) if bench.wants(work.title)]
    if wanted and importlib.util.find_spec("openvino") is None:
        subprocess.run([ROOT / "tools" / "peers", "openvino"], check=True, stdout=subprocess.DEVNULL)
    for work in wanted:
        race(bench, work)
