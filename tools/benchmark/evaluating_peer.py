"""One peer of `eval`, kept alive so that import, loading and compiling stay off the clock.

    evaluating_peer.py PEER TYPE MODEL THREADS SEQUENCES.json

TYPE is f32 or bf16, or for OpenVINO int8. llama.cpp takes it from the GGUF file. The JSON file is a list of
[ids, how many of the last are scored]. Once warm, the peer prints "ready". For each line of standard input it
then scores them all, and prints the seconds, the summed loss and the peak memory.
"""

import contextlib
import json
import re
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, logging

Forward = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
BATCH_TOKENS = 1024


class ScoredLogits(torch.nn.Module):
    """The head runs only on the rows that are scored, which is kinder to the peers than their usual use."""

    def __init__(self, name: str, dtype: torch.dtype) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, local_files_only=True)

    def forward(self, ids: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        hidden = self.model.base_model(ids, use_cache=False).last_hidden_state
        return self.model.lm_head(hidden.flatten(0, 1).index_select(0, rows)).float()


def with_openvino(module: ScoredLogits, kind: str, threads: int) -> Forward:
    # Without this, converting a model reports to Intel's usage statistics.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    example = (torch.zeros(2, 8, dtype=torch.long), torch.arange(3))
    model = openvino.convert_model(module, example_input=example)
    settings: dict[str, Any] = {"INFERENCE_NUM_THREADS": threads, "ENABLE_HYPER_THREADING": True}
    if kind == "int8":  # it then rounds the activations too, where that is faster
        import nncf

        with contextlib.redirect_stdout(sys.stderr):
            nncf.disable_logging()
            model = nncf.compress_weights(model)
    else:
        settings["INFERENCE_PRECISION_HINT"] = kind
    compiled = openvino.compile_model(model, "CPU", settings)
    return lambda ids, rows: torch.from_numpy(compiled([ids.numpy(), rows.numpy()], share_outputs=True)[0])


def with_llama_cpp(path: str, threads: int) -> Forward:
    """A sequence at a time, with logits for the scored rows alone, as llama-perplexity asks for them."""
    import llama_cpp

    llama = llama_cpp.Llama(
        path,
        n_ctx=BATCH_TOKENS,
        n_batch=BATCH_TOKENS,
        n_threads_batch=threads,
        flash_attn=True,
        verbose=False,
    )
    batch = llama_cpp.llama_batch_init(BATCH_TOKENS, 0, 1)

    def forward(ids: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        scored = torch.zeros(ids.numel(), dtype=torch.bool).index_fill_(0, rows, True).view_as(ids)
        logits = []
        for tokens, wanted in zip(ids.tolist(), scored.tolist(), strict=True):
            batch.n_tokens = len(tokens)
            for i, token in enumerate(tokens):
                batch.token[i], batch.pos[i], batch.logits[i] = token, i, wanted[i]
                batch.n_seq_id[i], batch.seq_id[i][0] = 1, 0
            llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(llama.ctx), False)
            if llama_cpp.llama_decode(llama.ctx, batch) != 0:
                sys.exit("llama_decode failed")
            shape = (sum(wanted), llama.n_vocab())
            logits.append(np.ctypeslib.as_array(llama_cpp.llama_get_logits(llama.ctx), shape).copy())
        return torch.from_numpy(np.concatenate(logits))

    return forward


def load(peer: str, kind: str, name: str, threads: int) -> Forward:
    if peer == "llama.cpp":
        return with_llama_cpp(name, threads)
    if peer == "OpenVINO":
        return with_openvino(ScoredLogits(name, torch.float32).eval(), kind, threads)
    module = ScoredLogits(name, torch.bfloat16 if kind == "bf16" else torch.float32).eval()
    forward: Forward = (
        torch.compile(module, options={"freezing": True}) if peer == "torch.compile" else module
    )
    return forward


def batches(sequences: list[Any]) -> list[tuple[torch.Tensor, ...]]:
    """Sorted by length, so that little is padding. Padding on the right needs no mask."""
    sequences = sorted(sequences, key=lambda sequence: -len(sequence[0]))
    made = []
    while sequences:
        length = len(sequences[0][0]) - 1
        count = max(1, BATCH_TOKENS // length)
        chosen, sequences = sequences[:count], sequences[count:]
        inputs = [ids[:-1] + [0] * (length + 1 - len(ids)) for ids, _ in chosen]
        places = [
            (i, at) for i, (ids, scored) in enumerate(chosen) for at in range(len(ids) - scored, len(ids))
        ]
        rows = [i * length + at - 1 for i, at in places]
        made.append(tuple(map(torch.tensor, (inputs, rows, [chosen[i][0][at] for i, at in places]))))
    return made


def peak_mb() -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else float("nan")


def main() -> None:
    peer, kind, name, threads = *sys.argv[1:4], int(sys.argv[4])
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    warnings.simplefilter("ignore", torch.jit.TracerWarning)
    forward = load(peer, kind, name, threads)
    work = batches(json.loads(Path(sys.argv[5]).read_text()))
    one_of_each_shape = {(ids.shape, rows.shape): (ids, rows) for ids, rows, _ in work}
    for ids, rows in one_of_each_shape.values():
        if len(one_of_each_shape) > 1:  # compiles once for all of them
            torch._dynamo.maybe_mark_dynamic(ids, [0, 1])
            torch._dynamo.maybe_mark_dynamic(rows, 0)
        forward(ids, rows)
    print("ready", flush=True)
    while sys.stdin.readline():
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        start = time.perf_counter()
        loss = sum(
            torch.nn.functional.cross_entropy(forward(ids, rows), targets, reduction="sum").item()
            for ids, rows, targets in work
        )
        print(json.dumps([time.perf_counter() - start, loss, peak_mb()]), flush=True)


if __name__ == "__main__":
    main()
