"""Measures Tessera beside its peers, with outputs checked equal. Start it through tools/bench."""

import argparse
import importlib
import importlib.metadata
import re
import subprocess
import tempfile
from pathlib import Path

from harness import CACHE, TESSERA, Bench, Goal

SECTIONS = (
    "tokenizing",
    "tokenizer_kinds",
    "threads",
    "streaming",
    "tables",
    "conversations",
    "packing",
    "dumping",
    "searching",
    "scoring",
    "evaluating",
    "evaluating_families",
    "evaluating_real_size",
    "comparing",
    "sharding",
    "python",
    "release",
)
PEERS = (
    "gigatoken",
    "snaptokens",
    "fastokens",
    "tiktoken",
    "tokenizers",
    "torch",
    "transformers",
    "openvino",
    "llama_cpp_python",
)


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    ours = subprocess.run([TESSERA, "--version"], capture_output=True, text=True, check=True).stdout
    # Of two copies, the first on the path is the one in use.
    installed = {d.name.lower(): d.version for d in reversed(list(importlib.metadata.distributions()))}
    peers = [f"{name} {installed[name]}" for name in PEERS if name in installed]
    return "; ".join([model[1] if model else "unknown CPU", *ours.splitlines(), *peers])


def table(goals: list[Goal]) -> str:
    lines = ["| Work | Against | Reached | Goal |", "|---|---|--:|--:|"]
    for goal in goals:
        bound = "at most " if goal.at_most else ""
        wanted = "" if goal.wanted is None else f"{bound}{goal.wanted:g}{goal.unit}"
        reached = f"{goal.reached:.3g}" if goal.reached < 999 else f"{goal.reached:,.0f}"
        verdict = "" if goal.met else ", missed"
        lines.append(f"| {goal.work} | {goal.against} | {reached}{goal.unit} | {wanted}{verdict} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)} (default: all)"
    )
    parser.add_argument("--threads", type=int, default=2, help="for everyone (default: 2)")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each contestant (default: 5)")
    parser.add_argument("--only", default="", metavar="REGEX", help="run just the races whose title matches")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section {unknown.pop()}")

    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        bench = Bench(Path(scratch), args.threads, args.rounds, args.only)
        for section in args.sections or SECTIONS:
            importlib.import_module(section).run(bench)
            print(f"\n{table(bench.goals)}", flush=True)
            bench.goals.clear()
    print(f"\n{describe_machine()}; {args.threads} threads")


if __name__ == "__main__":
    main()
