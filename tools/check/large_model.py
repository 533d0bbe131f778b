"""Scores 4,096 tokens with a checkpoint of 8.6 GB in 2 GB of memory, and counts the bytes that are read.

The limit is that of a new cgroup below our own, so this needs the right to make one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from checkpoints import QWEN3_30B, write_checkpoint
from harness import CACHE, TESSERA, require

LIMIT, DOCUMENTS, TOKENS_EACH = 2_000_000_000, 4, 1024

# Seven layers of Qwen3-30B-A3B's experts. Few are active and the rest is small, which keeps the check quick.
CONFIG = QWEN3_30B | {
    "num_hidden_layers": 7,
    "num_experts_per_tok": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 1,
    "vocab_size": 16384,
}


@dataclass(frozen=True)
class Run:
    tokens: int
    loss: float
    bytes_read: int


@contextmanager
def memory_cgroup(limit: int) -> Iterator[Path]:
    ours = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    controller, setting = ("memory", "memory.limit_in_bytes") if "memory" in ours else ("", "memory.max")
    group = Path("/sys/fs/cgroup", controller, ours[controller].lstrip("/"), f"tessera-{os.getpid()}")
    try:
        group.mkdir()
    except OSError as error:
        sys.exit(f"cannot limit memory: {error}")
    try:
        if not (group / setting).exists():
            sys.exit(f"cannot limit memory: {group.parent} does not pass on the memory controller")
        (group / setting).write_text(str(limit))
        yield group
    finally:
        group.rmdir()


def evaluate(title: str, weights: Path, ids: Path, group: Path | None = None) -> Run:
    """Starts with none of the weights in the page cache."""
    with weights.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    join = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs")] if group else []
    command = [*join, TESSERA, "eval", "--model", str(weights.parent), "--ids", "--json", str(ids)]
    started = time.monotonic()
    with tempfile.TemporaryFile() as output:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
        require(status == 0, f"eval succeeds {title}")
        output.seek(0)
        summary = json.load(output)
    print(
        f"{title}: {time.monotonic() - started:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), "
        f"{usage.ru_inblock * 512 / 1e9:.2f} GB read, {usage.ru_maxrss * 1024 / 1e9:.2f} GB resident, "
        f"sum_nll {summary['sum_nll']}"
    )
    return Run(summary["tokens"], summary["sum_nll"], usage.ru_inblock * 512)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=CACHE, help="on a disk with room for the checkpoint")
    parser.add_argument("--shrink", type=int, default=1, help="divides the model's width, and the limit")
    args = parser.parse_args()
    config = CONFIG | {"hidden_size": CONFIG["hidden_size"] // args.shrink}
    limit = LIMIT // args.shrink
    with memory_cgroup(limit) as group, tempfile.TemporaryDirectory(dir=args.folder) as folder:
        weights = write_checkpoint(Path(folder), config)
        size = weights.stat().st_size
        print(f"The checkpoint has {size / 1e9:.2f} GB.")
        documents = np.random.default_rng(0).integers(config["vocab_size"], size=(DOCUMENTS, TOKENS_EACH))
        ids = Path(folder, "ids.txt")
        ids.write_text("".join(" ".join(map(str, row)) + "\n" for row in documents))
        free = evaluate("without a limit", weights, ids)
        limited = evaluate(f"in {limit / 1e9:.2f} GB", weights, ids, group)
    require(limited.tokens == DOCUMENTS * TOKENS_EACH, "every token is scored")
    require(limited.loss == free.loss, "the limit changes no bit")
    require(limited.bytes_read > size / 2, "the weights come from a disk")
    require(limited.bytes_read <= 2 * size, "the weights are read at most twice")


if __name__ == "__main__":
    main()
