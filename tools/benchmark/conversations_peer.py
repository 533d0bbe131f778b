"""Labels conversations as a fine-tuning script does.

Its arguments are TOKENIZER TEMPLATE IN OUT PROCESSES. It prints its seconds, without the imports.
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import datasets
from transformers import PreTrainedTokenizerFast

folder, template_path, source, output, processes = sys.argv[1:]
start = time.perf_counter()
# AutoTokenizer would drop a step of SmolLM2's tokenizer.json.
tokenizer = PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json")
template = Path(template_path).read_text()


def labelled(rows: dict[str, Any]) -> dict[str, Any]:
    encoded = tokenizer.apply_chat_template(
        rows["messages"], chat_template=template, return_dict=True, return_assistant_tokens_mask=True
    )
    pairs = zip(encoded["input_ids"], encoded["assistant_masks"], strict=True)
    labels = [[id if trained else -100 for id, trained in zip(ids, mask, strict=True)] for ids, mask in pairs]
    return {"input_ids": encoded["input_ids"], "labels": labels}


with tempfile.TemporaryDirectory() as cache:
    dataset = datasets.Dataset.from_json(source, cache_dir=cache)
    dataset.map(labelled, batched=True, num_proc=int(processes), remove_columns="messages").to_parquet(output)
print(time.perf_counter() - start)
