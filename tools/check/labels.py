"""Follows the labels of rows that TRL's and transformers' collators made, padded on either side or packed.

For each batch, `eval --ids` must give transformers' loss, and `pack` followed by `dump --ids` must show the
tokens that the batch trains on.
"""

# needs: trl datasets

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets
import torch
import transformers
from trl import pack_dataset
from trl.trainer import sft_trainer

TESSERA = os.environ["TESSERA"]
MODEL = "HuggingFaceTB/SmolLM2-135M"
TOLERANCE = 2e-3
PAIRS = [
    ("Q: What is the capital of France?\nA:", " Paris, on the Seine."),
    ("2 + 2 =", " 4"),
    ("Translate to German: good morning\n", "Guten Morgen"),
    ("The sky is", " blue because air scatters short waves most."),
]

Batch = dict[str, torch.Tensor]


def tessera(*args: object) -> str:
    return subprocess.run([TESSERA, *map(str, args)], stdout=subprocess.PIPE, text=True, check=True).stdout


def examples(tokenizer: Any) -> list[dict[str, list[int]]]:
    found = []
    for prompt, completion in PAIRS:
        start, rest = tokenizer.encode(prompt), [*tokenizer.encode(completion), tokenizer.eos_token_id]
        found.append({"input_ids": start + rest, "labels": [-100] * len(start) + rest})
    return found


def batches(tokenizer: Any) -> Iterator[tuple[str, Batch, dict[str, list[Any]]]]:
    """Each with its name, and the columns that Tessera is given if they are not the batch's own."""
    labelled = examples(tokenizer)
    plain = [{"input_ids": example["input_ids"]} for example in labelled]
    for tokenizer.padding_side in "left", "right":
        padded = transformers.DataCollatorForSeq2Seq(tokenizer)(labelled)
        yield f"DataCollatorForSeq2Seq, {tokenizer.padding_side}", padded, {}
        batch = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)(plain)
        # After padding on the left, transformers would predict a first token from a pad, which means nothing.
        batch["labels"][batch["attention_mask"].cumsum(1) == 1] = -100
        yield f"DataCollatorForLanguageModeling, {tokenizer.padding_side}", batch, {}
    yield "DataCollatorWithFlattening", transformers.DataCollatorWithFlattening()(labelled), {}

    def collate(rows: Any, **options: Any) -> Batch:
        return dict(
            sft_trainer.DataCollatorForLanguageModeling(tokenizer.pad_token_id, **options)(list(rows))
        )

    padded = collate(labelled)
    yield "TRL, padded", padded, {}
    yield "TRL, padding-free", collate(labelled, padding_free=True, pad_to_multiple_of=16), {}
    packed = pack_dataset(datasets.Dataset.from_list(labelled), 32)
    yield "TRL, packed and collated", collate(packed, padding_free=True), {}
    yield "TRL, packed", collate(packed, padding_free=True), packed.to_dict()

    masks = [[int(label != -100) for label in example["labels"]] for example in labelled]
    for name in "completion_mask", "assistant_masks":
        yield name, padded, {"input_ids": [example["input_ids"] for example in labelled], name: masks}
    shifted = {name: values[:, :-1].tolist() for name, values in padded.items()}
    yield "shifted labels", padded, {**shifted, "labels": padded["labels"][:, 1:].tolist()}


def check(name: str, batch: Batch, columns: dict[str, list[Any]], model: Any, folder: Path) -> bool:
    inputs = {
        key: batch[key] for key in ("input_ids", "labels", "attention_mask", "position_ids") if key in batch
    }
    with torch.no_grad():
        theirs = model(**inputs, use_cache=False).loss.item()
    trained = batch["input_ids"][batch["labels"] != -100].tolist()

    dataset = datasets.Dataset.from_dict(columns or {key: value.tolist() for key, value in inputs.items()})
    dataset.to_json(folder / "rows.jsonl")
    dataset.save_to_disk(folder / "saved")
    ours = json.loads(tessera("eval", "--model", MODEL, "--ids", folder / "saved", "--json"))["mean_nll"]
    is_same = True
    for source in "rows.jsonl", "saved":
        for output in "out.jsonl", "out.parquet", "out.bin":
            mask = ["--mask-output", str(folder / "mask.npy")] if output == "out.bin" else []
            tessera("pack", folder / source, "-t", MODEL, "-o", folder / output, *mask)
            rows = tessera("dump", "--ids", folder / output, "-t", MODEL, "-f", "jsonl").splitlines()
            is_same &= [row["id"] for row in map(json.loads, rows) if row["trained"]] == trained

    holds = is_same and abs(ours - theirs) <= TOLERANCE
    tokens = f"{'the same' if is_same else 'other than the'} {len(trained)} trained tokens"
    print(
        "ok    " if holds else "WRONG ", f"{name}: loss {ours:.5f} against {theirs:.5f}, {tokens}", flush=True
    )
    return holds


def main() -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    tokenizer.pad_token = tokenizer.eos_token
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    results = []
    for name, batch, columns in batches(tokenizer):
        with tempfile.TemporaryDirectory() as scratch:
            results.append(check(name, batch, columns, model, Path(scratch)))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
