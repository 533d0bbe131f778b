"""Compares the ids, labels and loss of conversations with those of transformers and TRL's SFTTrainer."""

# needs: trl

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import datasets
import torch
from harness import ROOT, TESSERA, public_data, require
from references import trl_template
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast, logging
from trl import SFTConfig, SFTTrainer

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
GUIDE = ROOT / "examples/guide/chat.jsonl"
REPLIES = ["What is a tide?", "assistant", "潮が引いた 🌊", "Two\n\nlines,  and 12345.", "x"]
CONVERSATIONS = [
    [
        {"role": role, "content": text}
        for reply in REPLIES[:turns]
        for role, text in (("user", "What is a tide?"), ("assistant", reply))
    ]
    for turns in range(1, len(REPLIES) + 1)
]


def tessera(*arguments: str | Path) -> bytes:
    return subprocess.run([TESSERA, *arguments], stdout=subprocess.PIPE, check=True).stdout


def check_ids(name: str, tokenizer: Any, template: str, folder: Path) -> None:
    """Tessera gets the tokenizer as transformers saves it, and the records as datasets saves them."""
    tokenizer.chat_template = trl_template(template).read_text()
    tokenizer.save_pretrained(folder / name)
    expected = []
    for messages in CONVERSATIONS:
        ids, _, mask = tokenizer.apply_chat_template(
            messages, return_dict=True, return_assistant_tokens_mask=True
        ).values()
        labels = [id if trained else -100 for id, trained in zip(ids, mask, strict=True)]
        expected.append({"input_ids": ids, "labels": labels})
    for source in "chat.jsonl", "chat.parquet", "saved":
        rows = tessera("encode", "-t", folder / name, folder / source, "-f", "jsonl").splitlines()
        require(
            list(map(json.loads, rows)) == expected, f"{name}, {source}: ids and labels equal transformers'"
        )
    print(f"ok    {name}: ids and labels equal transformers'")


def check_tokenizers(folder: Path) -> None:
    dataset = datasets.Dataset.from_dict({"messages": CONVERSATIONS})
    dataset.to_json(folder / "chat.jsonl")
    dataset.to_parquet(folder / "chat.parquet")
    dataset.save_to_disk(folder / "saved")
    check_ids("SmolLM2", AutoTokenizer.from_pretrained(SMOL), "smollm2_training", folder)
    if path := public_data("tokenizers/deepseek"):
        check_ids("DeepSeek", AutoTokenizer.from_pretrained(path), "deepseekv3_training", folder)
    for name, file, template in (
        ("TinyLlama", "llama2", "tinyllama_training"),
        ("Mistral", "mistral-v3", "mistral_7b_v0_3_training"),
    ):
        if path := public_data(f"tokenizers/{file}-tokenizer.json"):
            tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(path), bos_token="<s>", eos_token="</s>")
            check_ids(name, tokenizer, template, folder)


def check_loss(what: str, source: Path, for_trainer: datasets.Dataset, model: Any, folder: Path) -> None:
    settings = SFTConfig(
        str(folder),
        bf16=False,
        max_length=None,
        per_device_eval_batch_size=len(for_trainer),
        use_cpu=True,
        report_to=[],
    )
    theirs = SFTTrainer(model, settings, train_dataset=for_trainer, eval_dataset=for_trainer).evaluate()[
        "eval_loss"
    ]
    ours = json.loads(tessera("eval", "--model", SMOL, source, "--json"))["mean_nll"]
    require(abs(ours - theirs) < 2e-3, f"{what}: eval gives {ours} and SFTTrainer {theirs}")
    print(f"ok    {what}: eval gives {ours:.6f} and SFTTrainer {theirs:.6f}")


def check_trainer(folder: Path) -> None:
    model = AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    tessera("encode", "-t", SMOL, GUIDE, "-o", folder / "sft.parquet")
    labelled = datasets.Dataset.from_parquet(str(folder / "sft.parquet"), cache_dir=str(folder))
    check_loss("our Parquet file", GUIDE, labelled, model, folder)

    # Here TRL makes the labels by itself.
    for what, prompt, completion in (
        ("prompts and completions", "A tide is", " the rise and fall of the sea."),
        ("a completion with its own EOS", "A tide is", " water.<|im_end|>"),
    ):
        records = datasets.Dataset.from_list([{"prompt": prompt, "completion": completion}] * 2)
        records.to_json(folder / "pairs.jsonl")
        check_loss(what, folder / "pairs.jsonl", records, model, folder)


logging.set_verbosity_error()
with tempfile.TemporaryDirectory() as scratch:
    check_tokenizers(Path(scratch))
    check_trainer(Path(scratch))
