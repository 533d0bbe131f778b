"""grep: tokens searched a second, with the counts checked against ripgrep's on the text."""

import shutil

from harness import TESSERA, Bench, corpus, process, require

SEARCHES = (
    ("a literal", ["-F", "United States"], 200),
    ("a literal in any case", ["-i", "united states"], None),
    ("a regex", [r"\b[12][0-9]{3}s\b"], None),
)


def run(bench: Bench) -> None:
    if not bench.wants("grep"):
        return
    if not shutil.which("rg"):
        print("skipped: needs ripgrep")
        return
    text, ids = corpus("prose.txt"), bench.scratch / "searched.bin"
    process([TESSERA, "encode", text, "-o", ids])()
    tokens = ids.stat().st_size // 2
    for name, pattern, wanted in SEARCHES:
        contestants = {
            "tessera": process([TESSERA, "grep", "-c", *pattern, ids, "-j", str(bench.threads)]),
            "ripgrep, on the text": process(["rg", "--text", "--count-matches", *pattern, text]),
        }
        ours, theirs = bench.race(f"grep, {name}, {tokens:,} tokens", contestants, warm_up=True).values()
        require(ours.output == theirs.output, "grep -c counts what ripgrep counts")
        bench.goal(f"grep, {name}", "million tokens a second", tokens / ours.seconds / 1e6, wanted, unit="")
