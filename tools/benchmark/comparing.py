"""What a baseline adds to the time and the memory of `score` and `eval`."""

import json

import torch
from harness import TESSERA, Bench, process, public_data, require
from real_heads import MODELS
from scoring import IN_F32, megabytes_beyond, ours, random_head, require_equal_losses, saved

PAIRED = "tessera with a baseline"


def race_score(bench: Bench, tokens: int, depth: int, vocabulary: int) -> None:
    title = f"score --baseline-hidden, {tokens:,} × {depth:,} × {vocabulary:,}"
    if not bench.wants(title):
        return
    hidden, weights, targets = random_head(tokens, depth, vocabulary)
    hidden, weights = hidden.float(), weights.float()
    weights[:, 0] = 1  # as in real heads, so that the time includes taking such a column out
    other_hidden, other_weights = hidden + 0.1 * torch.randn_like(hidden), 1.01 * weights
    alone = saved(bench, hidden=hidden, weights=weights, targets=targets)
    both = alone | saved(bench, **{"baseline-hidden": other_hidden, "baseline-weights": other_weights})
    contestants = {IN_F32: ours(bench, alone, "--precision", "f32"), PAIRED: ours(bench, both)}
    results = bench.race(title, contestants, min(3, bench.rounds))
    require_equal_losses(results)

    # The tokens are alike, so a few hundred tell the mean to a few percent.
    model, baseline = (
        (h[:512] @ w.T).log_softmax(1) for h, w in [(hidden, weights), (other_hidden, other_weights)]
    )
    kl = float((baseline.exp() * (baseline - model)).sum(1).mean())
    require(abs(json.loads(results[PAIRED].output)["kl"] / kl - 1) < 0.05, f"{title}: KL is that of PyTorch")
    ratio = results[PAIRED].seconds / results[IN_F32].seconds
    bench.goal(title, "the time of one --precision f32 run", ratio, 2.3, at_most=True)
    bench.goal(title, "memory beyond the inputs", megabytes_beyond(results[PAIRED], both), 100, " MB", True)


def race_eval(bench: Bench) -> None:
    title = "eval --baseline, SmolLM2-Instruct against SmolLM2"
    if not bench.wants(title) or not (wikitext := public_data("text/wikitext2-test.txt")):
        return
    text, file = bench.scratch / "start.txt", bench.scratch / "smollm2.baseline"
    text.write_text(wikitext.read_text("utf-8")[:4500], "utf-8")
    base = MODELS["SmolLM2"]
    command = [TESSERA, "eval", "--json", "-j", str(bench.threads), "--llama-cpp", str(text), "--model"]
    process([*command, base, "--save-baseline", file])()
    command.append(f"{base}-Instruct")
    contestants = {
        "no baseline": process(command),
        "live": process([*command, "--baseline", base]),
        "saved": process([*command, "--baseline", file]),
    }
    results = bench.race(title, contestants, min(2, bench.rounds))
    from_file, live = (json.loads(results[name].output) | {"baseline": ""} for name in ("saved", "live"))
    require(from_file == live, "a saved baseline gives the live one's result")
    for name in "live", "saved":
        ratio = results[name].seconds / results["no baseline"].seconds
        bench.goal(f"{title}, {name}", "the time without a baseline", ratio, None)


def run(bench: Bench) -> None:
    torch.manual_seed(0)
    race_score(bench, 4096, 768, 50257)
    race_eval(bench)
