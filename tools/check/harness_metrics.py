"""lm-evaluation-harness on local task files, with `hf` in float32 and with our back end."""

# needs: tessera lm-eval==0.4.13 accelerate peft

import argparse
import contextlib
import io
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

MODEL = "HuggingFaceTB/SmolLM2-135M"
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WINDOW = 256  # so that even a short document takes two windows
TOLERANCE = 2e-3  # of --precision auto, in nats a token


def lines_of(path: Path, count: int) -> list[Any]:
    return [json.loads(line) for line in path.read_text().splitlines()[:count]]


def questions(lambada: list[dict[str, str]]) -> list[dict[str, Any]]:
    """Which four words end a sentence: its own, or those of another?"""
    shuffler = random.Random(0)
    words = [record["text"].split()[-24:] for record in lambada]
    endings = [" ".join(each[-4:]) for each in words]
    records = []
    for index, each in enumerate(words):
        choices = shuffler.sample(endings[:index] + endings[index + 1 :], 3)
        choices.insert(index % 4, endings[index])
        records.append({"start": " ".join(each[:-4]), "choices": choices, "label": index % 4})
    return records


def write_tasks(folder: Path, data: Path, documents: int) -> None:
    lambada = lines_of(data / "text/lambada-test.jsonl", 2 * documents + 8)
    prose = (data / "text/wikitext2-test.txt").read_text()
    pages = [{"text": prose[start : start + 1500]} for start in range(0, 1500 * -(-documents // 4), 1500)]
    tasks: dict[str, tuple[list[Any], dict[str, Any]]] = {
        "choices": (
            questions(lambada[documents:])[: max(documents, 4)],
            {
                "output_type": "multiple_choice",
                "doc_to_text": "start",
                "doc_to_choice": "choices",
                "doc_to_target": "label",
                "fewshot_split": "test",
                "num_fewshot": 3,
                "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
            },
        ),
        "lambada": (
            lambada[:documents],
            {
                "output_type": "loglikelihood",
                "doc_to_text": "{{text.split(' ')[:-1]|join(' ')}}",
                "doc_to_target": "{{' '+text.split(' ')[-1]}}",
                "metric_list": [{"metric": "perplexity"}, {"metric": "acc"}],
            },
        ),
        "rolling": (
            [*pages, {"text": "<|im_start|>A special token, and a naïve 東京.<|im_end|>"}],
            {
                "output_type": "loglikelihood_rolling",
                "doc_to_text": "",
                "doc_to_target": "text",
                "metric_list": [{"metric": "word_perplexity"}, {"metric": "bits_per_byte"}],
            },
        ),
        "generating": (
            lambada[:1],
            {"output_type": "generate_until", "doc_to_text": "text", "doc_to_target": "text"},
        ),
    }
    records, fields = tasks["choices"]
    tasks["chat"] = records[:4], {**fields, "num_fewshot": 2}
    tasks["prefixed"] = records[:4], {**fields, "num_fewshot": 0, "gen_prefix": "It ends with"}
    for name, (records, fields) in tasks.items():
        path = folder / f"{name}.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        source = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": str(path)}}}
        task = {"task": name, **source, "test_split": "test", **fields}
        (folder / f"{name}.yaml").write_text(json.dumps(task))  # JSON is YAML too.


def run_harness(
    folder: Path,
    back_end: str,
    arguments: str,
    tasks: Sequence[str] = ("choices", "lambada", "rolling"),
    **options: Any,
) -> tuple[dict[str, Any], float]:
    """The results, and the seconds for loading the model and running the tasks, without imports."""
    import lm_eval
    from lm_eval.api.registry import get_model
    from lm_eval.tasks import TaskManager

    get_model(back_end)
    manager = TaskManager(include_path=str(folder), include_defaults=False)
    start = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()):  # progress bars
        results = lm_eval.simple_evaluate(
            back_end,
            arguments,
            list(tasks),
            device="cpu",
            batch_size=1,
            task_manager=manager,
            bootstrap_iters=0,
            **options,
        )
    return results, time.perf_counter() - start


def responses(results: dict[str, Any], task: str) -> list[tuple[float, bool]]:
    found = [response for sample in results["samples"][task] for (response,) in sample["resps"]]
    return [response if isinstance(response, tuple) else (response, False) for response in found]


def compare(ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    agree = True
    for task, metrics in theirs["results"].items():
        for name, expected in metrics.items():
            if name.endswith(",none") and "stderr" not in name:
                value = ours["results"][task][name]
                print(f"{task:<8} {name.removesuffix(',none'):<16} hf {expected:<12.6f} tessera {value:.6f}")
                agree &= math.isclose(value, expected, rel_tol=TOLERANCE)
        pairs = list(zip(responses(ours, task), responses(theirs, task), strict=True))
        print(
            f"{task:<8} {len(pairs)} requests differ by at most {max(abs(a[0] - b[0]) for a, b in pairs):.1e}"
        )
        agree &= all(
            a[1] == b[1] and math.isclose(a[0], b[0], rel_tol=1e-4, abs_tol=TOLERANCE) for a, b in pairs
        )
    return agree


def agree_on_chats(folder: Path) -> bool:
    """With a chat template, few shots as turns, a system message, a begun reply, and an adapter."""
    import peft
    import torch
    import transformers

    torch.manual_seed(0)
    base = transformers.AutoModelForCausalLM.from_pretrained(CHAT_MODEL, dtype=torch.float32)
    lora = peft.LoraConfig(r=2, lora_alpha=1, target_modules=["q_proj"], init_lora_weights=False)
    peft.get_peft_model(base, lora).save_pretrained(folder / "adapter")
    arguments = f"pretrained={CHAT_MODEL},peft={folder / 'adapter'},revision=main,dtype=float32"
    options = {
        "apply_chat_template": True,
        "fewshot_as_multiturn": True,
        "system_instruction": "Go on.",
        "limit": 2,
    }
    ours, theirs = (
        run_harness(folder, back_end, arguments, ["chat", "prefixed"], **options)[0]
        for back_end in ("tessera", "hf")
    )
    prompts = [
        [sample["arguments"] for task in ("chat", "prefixed") for sample in each["samples"][task]]
        for each in (ours, theirs)
    ]
    print(f"chat     the prompts are {'equal' if prompts[0] == prompts[1] else 'different'}")
    return compare(ours, theirs) and prompts[0] == prompts[1]


def launcher_refuses_generation(folder: Path) -> bool:
    command = [
        "--model",
        "tessera",
        "--model_args",
        f"pretrained={MODEL}",
        "--tasks",
        folder / "generating.yaml",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "tessera.lm_eval", *map(str, command)], capture_output=True, text=True
    )
    print(done.stderr.splitlines()[-1])
    return done.returncode == 1 and "tessera: error: generating: needs generation" in done.stderr


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/check/run harness_metrics", description=__doc__)
    parser.add_argument("--documents", type=int, default=4, help="in each task (default: 4)")
    documents = parser.parse_args().documents
    data = Path(os.environ.get("TESSERA_DATA", "/nonexistent"))
    if not (data / "text/lambada-test.jsonl").exists():
        return print("skipped: needs text/lambada-test.jsonl under $TESSERA_DATA")

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_CACHE=str(folder / "cache"))
        import tessera.lm_eval  # noqa: F401

        write_tasks(folder, data, documents)
        run_harness(folder, "dummy", "")  # so that neither back end pays for converting the task files
        arguments = f"pretrained={MODEL},max_length={WINDOW}"
        ours, our_seconds = run_harness(folder, "tessera", arguments)
        theirs, their_seconds = run_harness(folder, "hf", f"{arguments},dtype=float32")
        agree = compare(ours, theirs)
        ratio = our_seconds / their_seconds
        print(f"tessera {our_seconds:.1f} s, hf {their_seconds:.1f} s: {ratio:.2f} of its time (goal: 0.67)")
        if not agree_on_chats(folder) or not agree:
            sys.exit("the results differ")
        if not launcher_refuses_generation(folder):
            sys.exit("the launcher did not refuse generation")


if __name__ == "__main__":
    main()
