"""`eval` of four layers of Llama 3.2 3B's shape, in bf16, Q8_0 and Q4_K_M, under llama.cpp's protocol.

The weights are random. The vocabulary is SmolLM2's, so that the head does not outweigh so few layers.
Tessera is timed as a whole process, from text, and so is the earlier build that $TESSERA_RELEASE names. The
peers are given ids, and are timed once loaded and warm. pip compiles llama.cpp for this CPU.
"""

import json
import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from checkpoints import LLAMA_3B, weights_of, write_checkpoint
from evaluating import PEERS, start_peer
from gguf_vocabulary import add_byte_level
from harness import CACHE, ROOT, TESSERA, Bench, Contestant, Result, install, process, public_data, require
from huggingface_hub import hf_hub_download
from real_heads import MODELS
from scoring import competitive_types, for_this_cpu
from tokenizers import Tokenizer

sys.path.insert(0, str(ROOT / "tests" / "cli"))
from gguf_models import metadata_of, tensors_of

CONFIG = LLAMA_3B | {"num_hidden_layers": 4, "vocab_size": 49152}
WINDOW, WINDOWS, MAX_ROUNDS = 512, 2, 2
SCORED = WINDOW // 2 - 1
QUANTIZED = ("Q8_0", "Q4_K_M")
TITLE = f"eval, real size, {WINDOWS} windows of {WINDOW}"


def write_gguf(path: Path, tokenizer: Path) -> None:
    import gguf

    metadata = metadata_of(CONFIG)
    writer = gguf.GGUFWriter(path, metadata.pop("general.architecture"))
    for key, value in metadata.items():
        (writer.add_uint32 if isinstance(value, int) else writer.add_float32)(key, value)
    add_byte_level(writer, tokenizer)
    writer.add_tokenizer_pre("smollm")
    writer.add_bos_token_id(CONFIG["bos_token_id"])
    writer.add_eos_token_id(CONFIG["eos_token_id"])
    writer.add_add_bos_token(False)
    for name, bits in tensors_of(CONFIG, dict(weights_of(CONFIG))).items():
        if bits.ndim == 1:
            writer.add_tensor(name, (bits.astype(np.uint32) << 16).view(np.float32))
        else:
            writer.add_tensor(name, bits.view(np.uint8), raw_dtype=gguf.GGMLQuantizationType.BF16)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(source: Path, kind: str, target: Path) -> None:
    import llama_cpp

    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{kind}")
    status = llama_cpp.llama_model_quantize(bytes(source), bytes(target), options)
    require(status == 0, f"llama.cpp writes {kind}")


def checkpoints() -> Path:
    """A checkpoint's folder, which also holds a GGUF file of each type. It takes 3 GB, and is cached."""
    folder = CACHE / "real-size"
    if not folder.exists():
        unfinished = folder.with_suffix(".unfinished")
        write_checkpoint(unfinished, CONFIG)
        tokenizer = hf_hub_download(MODELS["SmolLM2"], "tokenizer.json", local_files_only=True)
        shutil.copy(tokenizer, unfinished / "tokenizer.json")
        write_gguf(unfinished / "bf16.gguf", Path(tokenizer))
        for kind in QUANTIZED:
            quantize(unfinished / "bf16.gguf", kind, unfinished / f"{kind}.gguf")
        os.sync()  # or writing back would compete with the race
        unfinished.rename(folder)
    return folder


def write_inputs(scratch: Path, wikitext: Path, folder: Path) -> tuple[Path, Path]:
    """The text, and the same as the peers' sequences."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    ids = tokenizer.encode(wikitext.read_text("utf-8")[: 10 * WINDOWS * WINDOW]).ids
    text, sequences = scratch / "real-size.txt", scratch / "real-size.json"
    text.write_text(tokenizer.decode(ids[: WINDOWS * WINDOW + WINDOW // 2]), "utf-8")
    sequences.write_text(json.dumps([(ids[i * WINDOW : (i + 1) * WINDOW], SCORED) for i in range(WINDOWS)]))
    return text, sequences


def require_equal_losses(results: dict[str, Result]) -> None:
    """Each is held to our loss from the same weights, within what its own rounding explains."""
    for name, result in results.items():
        same_weights = next((f"i16, {kind}" for kind in QUANTIZED if kind in name), "auto")
        loss, expected = (json.loads(r.output)["sum_nll"] for r in (result, results[same_weights]))
        tolerance = 1e-4 if name.endswith(("f32", "auto")) else 5e-4 if name.startswith("i16") else 1e-2
        error = abs(loss - expected) / (WINDOWS * SCORED)
        require(error <= tolerance, f"{name} gives the mean loss of {same_weights}, not {error:.1e} away")


def report(bench: Bench, seconds: dict[str, float], peers: list[str]) -> None:
    def against(ours: str, other: str, wanted: float | None) -> None:
        bench.goal(f"{TITLE}, {ours}", other, seconds[other] / seconds[ours], wanted)

    fastest = min(peers, key=lambda name: seconds[name])
    fastest_in_f32 = min((name for name in peers if name.endswith("f32")), key=lambda name: seconds[name])
    if "the release at auto" in seconds:
        against("auto", "the release at auto", for_this_cpu(1.05, 1.3))
    against("auto", fastest_in_f32, 1.3)
    against("auto", fastest, for_this_cpu(0, 1) or None)
    against("i16, bf16", fastest, for_this_cpu(1, 1.7))
    for kind in QUANTIZED:
        against(f"i16, {kind}", "i16, bf16", 0.95)


def run(bench: Bench) -> None:
    if not bench.wants(TITLE) or not (wikitext := public_data("text/wikitext2-test.txt")):
        return
    install(gguf="gguf", llama_cpp="llama-cpp-python", openvino="openvino", nncf="nncf")
    folder = checkpoints()
    files = {kind: folder / f"{kind}.gguf" for kind in ("bf16", *QUANTIZED)}
    text, sequences = write_inputs(bench.scratch, wikitext, folder)

    def evaluate(binary: str, model: Path, precision: str) -> Contestant:
        options = ["--llama-cpp", "--window", str(WINDOW), "--precision", precision, "--json"]
        return process([binary, "eval", "--model", model, *options, "-j", bench.threads, text])

    ours = {"auto": evaluate(TESSERA, folder, "auto")}
    if release := os.environ.get("TESSERA_RELEASE"):
        ours["the release at auto"] = evaluate(release, folder, "auto")
    ours |= {f"i16, {kind}": evaluate(TESSERA, path, "i16") for kind, path in files.items()}

    wanted = [(name, kind, folder) for kind in competitive_types() for name in PEERS]
    wanted += [("OpenVINO", "int8", folder), *(("llama.cpp", kind, path) for kind, path in files.items())]
    with ExitStack() as running:
        peers = {
            f"{name}, {kind}": start_peer(name, kind, str(model), sequences, bench.threads, running)
            for name, kind, model in wanted
        }
        results = bench.race(TITLE, peers | ours, min(bench.rounds, MAX_ROUNDS))
    require(json.loads(results["auto"].output)["tokens"] == WINDOWS * SCORED, "the same tokens are scored")
    require_equal_losses(results)
    report(bench, {name: result.seconds for name, result in results.items()}, list(peers))
