"""Debug files: rows a second, flat memory, and how soon a big page opens."""

import statistics
from pathlib import Path

import numpy as np
from browser import Browser, find_chromium
from harness import TESSERA, Bench, call, corpus, process, public_data, require

SAMPLE_BYTES = 20_000_000

# Scrolls 60 pixels a frame in the middle of the page, and returns each frame's milliseconds.
SCROLL = """(async () => {
  const nextFrame = () => new Promise(requestAnimationFrame);
  scrollTo(0, document.body.scrollHeight / 2);
  for (let i = 0; i < 10; ++i) await nextFrame();
  const times = [];
  for (let last = await nextFrame(); times.length < 200; last += times.at(-1)) {
    scrollBy(0, 60);
    times.push(await nextFrame() - last);
  }
  return times;
})()"""


def count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))


def race_rows(bench: Bench, name: str) -> None:
    title = f"dump, {name}"
    if not bench.wants(title):
        return
    with corpus(f"{name}.txt").open("rb") as file:
        sample = b"".join(file.readlines(SAMPLE_BYTES))
    text, tenth, ids = (bench.scratch / file for file in ("sample.txt", "tenth.txt", "sample.npy"))
    text.write_bytes(sample)
    tenth.write_bytes(sample[: sample.index(b"\n", len(sample) // 10)])
    process([TESSERA, "encode", text, "-o", ids])()
    tokens = len(np.load(ids))

    for view, header_lines in (("tsv", 1), ("jsonl", 0)):
        out = bench.scratch / f"rows.{view}"
        dump = [TESSERA, "dump", "-j", str(bench.threads), "-o", str(out)]
        contestants = {
            "a tenth of it": process([*dump, tenth], fresh=[out]),
            "all": process([*dump, text], fresh=[out]),
        }
        small, whole = bench.race(
            f"{title}, {tokens:,} tokens to a {view} file", contestants, warm_up=True
        ).values()
        require(count_lines(out) == tokens + header_lines, f"{view} has a line for each token")
        out.unlink()
        work = f"dump to {view}, {name}"
        bench.goal(work, "million tokens a second", tokens / whole.seconds / 1e6, 5, unit="")
        growth = (whole.peak_mb or 0) / (small.peak_mb or 1)
        bench.goal(
            work, f"peak memory ({whole.peak_mb:.0f} MB) over that for a tenth", growth, 1.5, at_most=True
        )


def scored_page(bench: Bench, text: Path, has_baseline: bool) -> Path:
    """Real tokens under a small random model. Its guesses are as long to write as a real one's."""
    ids, hidden, weights, page = (bench.scratch / name for name in ("t.npy", "h.npy", "w.npy", "page.html"))
    process([TESSERA, "encode", text, "-o", ids])()
    # Comparing over the whole vocabulary would take minutes, for a page that is only a little larger.
    entries = 4096 if has_baseline else 50257
    np.save(ids, np.load(ids) % entries)
    generator = np.random.default_rng(0)
    states = generator.normal(size=(len(np.load(ids)), 8)).astype(np.float32)
    np.save(hidden, states)
    np.save(weights, generator.normal(size=(entries, 8)).astype(np.float32))
    arrays: list[str | Path] = ["--hidden", hidden, "--weights", weights, "--targets", ids]
    if has_baseline:
        np.save(bench.scratch / "b.npy", states + generator.normal(0, 0.1, states.shape).astype(np.float32))
        arrays += ["--baseline-hidden", bench.scratch / "b.npy"]
    process([TESSERA, "score", *arrays, "--debug-file", page])()
    return page


def race_page(bench: Bench, has_baseline: bool) -> None:
    title = f"page of WikiText-2 with {'a baseline' if has_baseline else 'scores'}"
    if not bench.wants(title) or not (text := public_data("text/wikitext2-test.txt")):
        return
    if not find_chromium():
        print("skipped: needs Chromium")
        return
    page = scored_page(bench, text, has_baseline)
    with Browser() as browser:
        contestants = {"Chromium, until drawn": call(lambda: browser.open(page))}
        (opening,) = bench.race(f"{title}, {page.stat().st_size / 1e6:.0f} MB", contestants).values()
        require(browser.evaluate("losses.length") == 287_644 and not browser.problems(), "the page is whole")
        frames = browser.evaluate(SCROLL)
    bench.goal(title, "time to open", opening.seconds, 2, unit=" s", at_most=True)
    slow_frame = statistics.quantiles(frames, n=20)[-1]
    bench.goal(title, "95th percentile of a frame's time, scrolling", slow_frame, None, unit=" ms")


def run(bench: Bench) -> None:
    for name in ("prose", "multilingual"):
        race_rows(bench, name)
    for has_baseline in (False, True):
        race_page(bench, has_baseline)
