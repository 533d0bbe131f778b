"""Follows the labels of rows that TRL's and transformers' collators made, padded on either side or packed.

For each batch, `eval --ids` and `score` must give transformers' loss, and `pack` followed by `dump --ids`
must show the tokens that the batch trains on.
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
from safetensors.torch import save_file
from tokenizers import Tokenizer, models
from trl import pack_dataset
from trl.trainer import sft_trainer

TESSERA = os.environ["TESSERA"]
VOCABULARY, PAD = 99, 0
TOLERANCE = 2e-3

Batch = dict[str, torch.Tensor]


def tessera(*args: object) -> str:
    return subprocess.run([TESSERA, *map(str, args)], stdout=subprocess.PIPE, text=True, check=True).stdout


def examples() -> list[dict[str, list[int]]]:
    """Each has two stretches of trained tokens, as a conversation of two exchanges does."""
    made = []
    for turns in [3, 4, 2, 5], [6, 1, 1, 2], [2, 9, 4, 7]:
        mask = [turn % 2 for turn, length in enumerate(turns) for _ in range(length)]
        ids = torch.randint(1, VOCABULARY, (len(mask),)).tolist()
        made.append({"input_ids": ids, "labels": [i if m else -100 for i, m in zip(ids, mask, strict=True)]})
    return made


def batches() -> Iterator[tuple[str, Batch, dict[str, list[Any]]]]:
    """Each with its name, and the columns that Tessera is given if they are not the batch's own."""
    words = Tokenizer(models.WordLevel({"<pad>": PAD}, "<pad>"))
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>")
    labelled = examples()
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
        return dict(sft_trainer.DataCollatorForLanguageModeling(PAD, **options)(list(rows)))

    padded = collate(labelled, pad_to_multiple_of=8)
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
        output = model(**inputs, use_cache=False)
    theirs = output.loss.item()
    trained = batch["input_ids"][batch["labels"] != -100].tolist()

    dataset = datasets.Dataset.from_dict(columns or {key: value.tolist() for key, value in inputs.items()})
    dataset.to_json(folder / "rows.jsonl")
    dataset.save_to_disk(folder / "saved")
    model.save_pretrained(folder / "model")
    save_file({"logits": output.logits, **inputs}, folder / "batch.safetensors")
    runs: list[list[object]] = [
        ["eval", "--model", folder / "model", "--ids", folder / source] for source in ("rows.jsonl", "saved")
    ]
    runs.append(["score", folder / "batch.safetensors", "--shift"])
    losses = [json.loads(tessera(*run, "--json"))["mean_nll"] for run in runs]
    ours = max(losses, key=lambda loss: abs(loss - theirs))
    is_same = True
    for source in "rows.jsonl", "saved":
        for target in "out.jsonl", "out.parquet", "out.bin":
            mask = ["--mask-output", str(folder / "mask.npy")] if target == "out.bin" else []
            tessera("pack", folder / source, "-o", folder / target, *mask)
            rows = tessera("dump", "--ids", folder / target, "-f", "jsonl").splitlines()
            is_same &= [row["id"] for row in map(json.loads, rows) if row["trained"]] == trained

    holds = is_same and abs(ours - theirs) <= TOLERANCE
    tokens = f"{'the same' if is_same else 'other than the'} {len(trained)} trained tokens"
    print(
        "ok    " if holds else "WRONG ", f"{name}: loss {ours:.5f} against {theirs:.5f}, {tokens}", flush=True
    )
    return holds


def main() -> None:
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    # Large weights make a loss depend strongly on its context.
    config = transformers.LlamaConfig(vocab_size=VOCABULARY, initializer_range=0.3, **sizes)
    model = transformers.LlamaForCausalLM(config).eval()
    results = []
    for name, batch, columns in batches():
        with tempfile.TemporaryDirectory() as scratch:
            results.append(check(name, batch, columns, model, Path(scratch)))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
