"""`eval --ids` and `score` against transformers' loss, on what TRL's and transformers' collators make."""

# needs: trl

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models
from transformers import (
    DataCollatorForLanguageModeling,
    DataCollatorForSeq2Seq,
    DataCollatorWithFlattening,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
)
from trl.trainer import sft_trainer

VOCABULARY, PAD = 99, 0
TOLERANCE = 2e-3
Batch = dict[str, torch.Tensor]


def examples() -> list[dict[str, list[int]]]:
    """Each has two stretches of trained tokens, as a conversation of two exchanges does."""
    made = []
    for turns in [3, 4, 2, 5], [6, 1, 1, 2], [2, 9, 4, 7]:
        mask = [turn % 2 for turn, length in enumerate(turns) for _ in range(length)]
        ids = torch.randint(1, VOCABULARY, (len(mask),)).tolist()
        made.append({"input_ids": ids, "labels": [i if m else -100 for i, m in zip(ids, mask, strict=True)]})
    return made


def batches(rows: list[dict[str, list[int]]]) -> Iterator[tuple[str, Batch]]:
    def padder(side: str) -> PreTrainedTokenizerFast:
        words = Tokenizer(models.WordLevel({"<pad>": PAD}, "<pad>"))
        return PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", padding_side=side)

    for side in "left", "right":
        yield f"DataCollatorForSeq2Seq, {side}", DataCollatorForSeq2Seq(padder(side))(rows)
    plain = [{"input_ids": row["input_ids"]} for row in rows]
    yield (
        "DataCollatorForLanguageModeling",
        DataCollatorForLanguageModeling(padder("right"), mlm=False)(plain),
    )
    yield "DataCollatorWithFlattening", DataCollatorWithFlattening()(rows)

    trl = sft_trainer.DataCollatorForLanguageModeling
    yield "TRL, padded", trl(PAD, pad_to_multiple_of=8)(rows)
    yield "TRL, padding-free", trl(PAD, padding_free=True)(rows)
    packed = {name: [value for row in rows for value in row[name]] for name in ("input_ids", "labels")}
    packed["seq_lengths"] = [len(row["input_ids"]) for row in rows]
    yield "TRL, packed", trl(PAD, padding_free=True, pad_to_multiple_of=16)([packed])


def mean_nll(*arguments: Any) -> float:
    return float(
        json.loads(subprocess.check_output([os.environ["TESSERA"], *arguments, "--json"]))["mean_nll"]
    )


def check(folder: Path) -> bool:
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    # Large weights make a loss depend strongly on its context.
    model = LlamaForCausalLM(LlamaConfig(vocab_size=VOCABULARY, initializer_range=0.3, **sizes)).eval()
    model.save_pretrained(folder / "model")
    agree = True
    for name, collated in batches(examples()):
        # The rest are hints for flash attention, which say what position_ids does.
        batch = {key: value for key, value in collated.items() if torch.is_tensor(value) and value.ndim == 2}
        output = model(**batch, use_cache=False)
        rows = ({key: values[i].tolist() for key, values in batch.items()} for i in range(len(output.logits)))
        (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        save_file({"logits": output.logits, **batch}, folder / "batch.safetensors")
        evaluated = mean_nll("eval", "--model", folder / "model", "--ids", folder / "rows.jsonl")
        scored = mean_nll("score", folder / "batch.safetensors", "--shift")
        print(f"{name:32} transformers {output.loss:.6f}  eval {evaluated:.6f}  score {scored:.6f}")
        agree &= max(abs(evaluated - output.loss), abs(scored - output.loss)) <= TOLERANCE
    return bool(agree)


if __name__ == "__main__":
    with torch.no_grad(), tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if check(Path(scratch)) else "a loss differs")
