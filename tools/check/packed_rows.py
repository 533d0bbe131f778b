"""Checks `pack` against TRL.

SFTTrainer must read a fitted Parquet file as it is, with position ids that restart at each document and with
the labels that the documents came with. `--fit` must need no more rows than TRL's own best-fit packing, and
must get the documents back out of TRL's packed rows.
"""
# needs: trl datasets

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import datasets
import numpy as np
import torch
import transformers
import trl

LENGTH = 256
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"

Document = tuple[list[int], list[int]]  # ids and labels


def check(what: str, holds: bool) -> None:
    print("ok    " if holds else "WRONG ", what)
    if not holds:
        sys.exit(1)


def pack(source: Path, output: Path, *options: str) -> datasets.Dataset:
    command = [os.environ["TESSERA"], "pack", str(source), "-t", TOKENIZER, *options, "-o", str(output)]
    subprocess.run(command, check=True)
    return datasets.load_dataset("parquet", data_files=str(output), cache_dir=str(output.parent))["train"]


def random_documents(count: int) -> list[Document]:
    """Log-normal lengths, as conversations have, and a prompt that is not trained."""
    generator = np.random.default_rng(0)
    documents = []
    for length in generator.lognormal(4, 0.7, count).astype(int).clip(2, LENGTH):
        ids = generator.integers(3, 49_000, length).tolist()
        prompt = int(generator.integers(length))
        documents.append((ids, [-100] * prompt + ids[prompt:]))
    return documents


def trainer_for(rows: datasets.Dataset, folder: Path) -> trl.SFTTrainer:
    tokenizer = transformers.AutoTokenizer.from_pretrained(TOKENIZER)
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    settings = trl.SFTConfig(
        str(folder),
        max_length=None,
        per_device_train_batch_size=2,
        max_steps=1,
        use_cpu=True,
        bf16=False,
        report_to=[],
        save_strategy="no",
        disable_tqdm=True,
    )
    model = transformers.LlamaForCausalLM(config)
    return trl.SFTTrainer(model, settings, train_dataset=rows, processing_class=tokenizer)


def documents_in_batches(trainer: trl.SFTTrainer) -> list[Document]:
    """What the model is fed, cut wherever the position ids start again, and without padding."""
    documents: list[Document] = []
    for batch in trainer.get_train_dataloader():
        columns = (batch[name].ravel().tolist() for name in ("input_ids", "labels", "position_ids"))
        for token, label, position in zip(*columns, strict=True):
            if token == trainer.processing_class.pad_token_id:
                continue
            if position == 0:
                documents.append(([], []))
            if position != len(documents[-1][0]):
                check("position ids count up within each document", False)
            documents[-1][0].append(token)
            documents[-1][1].append(label)
    return documents


def main(folder: Path) -> None:
    datasets.disable_progress_bars()
    documents = random_documents(3000)
    source = datasets.Dataset.from_list([{"input_ids": ids, "labels": labels} for ids, labels in documents])
    source.to_parquet(folder / "documents.parquet")
    ours = pack(folder / "documents.parquet", folder / "fitted.parquet", "--length", str(LENGTH), "--fit")

    theirs = trl.pack_dataset(source, LENGTH, strategy="bfd")
    check(f"{len(ours)} rows are no more than TRL's {len(theirs)}", len(ours) <= len(theirs))
    at_once = trl.pack_dataset(source, LENGTH, strategy="bfd", map_kwargs={"batch_size": None})
    check(
        f"and as many as its {len(at_once)} when it is given all documents at once", len(ours) == len(at_once)
    )

    theirs.to_parquet(folder / "theirs.parquet")
    unpacked = pack(folder / "theirs.parquet", folder / "unpacked.parquet")
    found = sorted(zip(unpacked["input_ids"], unpacked["labels"], strict=True))
    check("TRL's packed rows give the documents back", found == sorted(documents))

    trainer = trainer_for(ours, folder)
    check(
        "SFTTrainer feeds each document once, with its labels and with position ids from 0",
        sorted(documents_in_batches(trainer))
        == sorted((ids, [-100, *labels[1:]]) for ids, labels in documents),
    )
    check("SFTTrainer takes a step", bool(torch.tensor(trainer.train().training_loss).isfinite()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
