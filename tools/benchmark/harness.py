"""Interleaved timing and the report. Each section is a module with `def run(bench: Bench) -> None`."""

import importlib.util
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TESSERA = os.environ.get("TESSERA", str(ROOT / "build" / "tessera"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "tessera")

Command = Sequence[str | int | float | Path]


@dataclass(frozen=True)
class Sample:
    seconds: float
    peak_mb: float | None = None
    output: bytes = b""


Contestant = Callable[[], Sample]


@dataclass(frozen=True)
class Result:
    samples: list[Sample]

    @property
    def seconds(self) -> float:
        """The median."""
        return statistics.median(s.seconds for s in self.samples)

    @property
    def spread(self) -> float:
        """Half the range, as a share of the median."""
        times = [s.seconds for s in self.samples]
        return (max(times) - min(times)) / 2 / self.seconds

    @property
    def peak_mb(self) -> float | None:
        return max((s.peak_mb for s in self.samples if s.peak_mb is not None), default=None)

    @property
    def output(self) -> bytes:
        return self.samples[-1].output


def process(
    command: Command, env: Mapping[str, str] | None = None, fresh: Sequence[Path] = (), memory: bool = True
) -> Contestant:
    """A whole process, from start to exit. Files in `fresh` are removed before the clock starts.

    Peak memory is resident size, mapped files included. It comes from GNU time, as a child of Python would
    inherit Python's; that costs about a millisecond, which `memory=False` saves.
    """

    def once() -> Sample:
        for path in fresh:
            path.unlink(missing_ok=True)
        with tempfile.NamedTemporaryFile("r") as usage:
            wrapper = ["/usr/bin/time", "-f", "%M", "-o", usage.name] if memory else []
            words = [*wrapper, *map(str, command)]
            environment = {**os.environ, **(env or {})}
            start = time.perf_counter()
            done = subprocess.run(words, capture_output=True, env=environment, stdin=subprocess.DEVNULL)
            seconds = time.perf_counter() - start
            if done.returncode != 0:
                sys.exit(f"{' '.join(words)} failed:\n{done.stderr.decode(errors='replace')}")
            return Sample(seconds, int(usage.read()) * 1024 / 1e6 if memory else None, done.stdout)

    return once


def self_timed(contestant: Contestant) -> Contestant:
    """A process that times a part of itself, and prints the seconds as its last line."""

    def once() -> Sample:
        sample = contestant()
        output, _, seconds = sample.output.rstrip().rpartition(b"\n")
        return Sample(float(seconds), sample.peak_mb, output)

    return once


def call(function: Callable[[], object]) -> Contestant:
    """A call in this process, so without import or loading."""

    def once() -> Sample:
        start = time.perf_counter()
        function()
        return Sample(time.perf_counter() - start)

    return once


def require(condition: bool, what: str) -> None:
    """Stops the benchmark where outputs differ: a wrong answer has no speed."""
    if not condition:
        sys.exit(f"check failed: {what}")


def install(**packages: str) -> None:
    """Adds the peers that are missing. Each is given as module="its package"."""
    if missing := [package for module, package in packages.items() if not importlib.util.find_spec(module)]:
        subprocess.run([ROOT / "tools" / "peers", *missing], check=True, stdout=subprocess.DEVNULL)
        importlib.invalidate_caches()


def public_data(name: str) -> Path | None:
    """A file under $TESSERA_DATA, or None after saying that its rows are skipped."""
    path = Path(os.environ.get("TESSERA_DATA", "/nonexistent"), name)
    if not path.exists():
        print(f"skipped: needs {name} under $TESSERA_DATA")
        return None
    return path


def corpus(name: str) -> Path:
    """One of prose, code and multilingual, with .txt or .jsonl; built on first use."""
    path = CACHE / "corpora" / name
    if not path.with_suffix(".jsonl").exists():
        subprocess.run([sys.executable, ROOT / "tools" / "generate" / "corpus", path.parent], check=True)
    return path


@dataclass(frozen=True)
class Goal:
    work: str
    against: str
    reached: float
    wanted: float | None
    unit: str
    at_most: bool

    @property
    def met(self) -> bool:
        return self.wanted is None or (
            self.reached <= self.wanted if self.at_most else self.reached >= self.wanted
        )


@dataclass
class Bench:
    scratch: Path
    threads: int = 2
    rounds: int = 5
    only: str = ""
    goals: list[Goal] = field(default_factory=list)

    def wants(self, title: str) -> bool:
        """Whether --only lets this race run. Ask before preparing its inputs."""
        return re.search(self.only, title) is not None

    def race(
        self,
        title: str,
        contestants: Mapping[str, Contestant],
        rounds: int | None = None,
        warm_up: bool = False,
    ) -> dict[str, Result]:
        """Runs the contestants in turn, round after round, so that noise falls on all alike."""
        results = {name: Result([]) for name in contestants}
        for contestant in contestants.values() if warm_up else ():
            contestant()
        for _ in range(rounds or self.rounds):
            for name, contestant in contestants.items():
                results[name].samples.append(contestant())
        print(f"\n{title}")
        for name, result in results.items():
            memory = "" if result.peak_mb is None else f"{result.peak_mb:8.0f} MB"
            print(f"  {name:<44}{result.seconds * 1e3:12.3f} ms ±{result.spread:4.0%}{memory}", flush=True)
        return results

    def goal(
        self,
        work: str,
        against: str,
        reached: float,
        wanted: float | None,
        unit: str = "×",
        at_most: bool = False,
    ) -> None:
        """A row of the section's table, as in goal("count, prose", "gigatoken's call", 1.4, 1.0)."""
        self.goals.append(Goal(work, against, reached, wanted, unit, at_most))
