"""Where BOS goes, and LongRoPE: tiny models under lm-evaluation-harness's `hf`, our back end and `eval`."""

# needs: tessera lm-eval==0.4.13 accelerate

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from tessera.lm_eval import TesseraLM
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

POSITIONS = 32
TOKENS = [*sorted(pre_tokenizers.ByteLevel.alphabet()), "<s>", "</s>", "<other>"]
TEXTS = [
    "Hi",
    "The tide went out.",
    "The tide went out at noon, and the boats lay on the sand until it came back.",
]
PAIRS = [("", "Hello"), ("The tide", " went"), ("The tide went out at", " noon"), (TEXTS[2], " Then")]
LONG_ROPE = {
    "model_type": "phi3",
    "original_max_position_embeddings": 16,
    "rope_parameters": {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8},
}
# The tokenizer's bos_token, the token that it adds, fields of the config, and whether `eval` has the
# harness's windows too. It does not where the harness begins with another token than BOS.
CASES: dict[str, tuple[str | None, str | None, dict[str, Any], bool]] = {
    "BOS is named": ("<s>", None, {}, True),
    "BOS is added": ("<s>", "<s>", {}, True),
    "another token is added": ("<s>", "<other>", {}, False),
    "no bos_token": (None, None, {}, False),
    "no bos_token, but one is added": (None, "<s>", {}, False),
    "LongRoPE": ("<s>", None, LONG_ROPE, True),
}


def write_model(folder: Path, named: str | None, added: str | None, fields: dict[str, Any]) -> None:
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(TOKENS)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(TOKENS[-3:])
    if added:
        special = [(added, TOKENS.index(added))]
        tokenizer.post_processor = processors.TemplateProcessing(f"{added} $A", special_tokens=special)
    roles = {"eos_token": "</s>"} | ({"bos_token": named} if named else {})
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **roles).save_pretrained(folder)

    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    ids = {"bos_token_id": TOKENS.index("<s>"), "eos_token_id": TOKENS.index("</s>"), "pad_token_id": None}
    limits = {"vocab_size": len(TOKENS), "max_position_embeddings": POSITIONS}
    config = AutoConfig.for_model(
        **{"model_type": "llama", "initializer_range": 0.3} | sizes | ids | limits | fields
    )
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)


def answers(model: Any) -> list[float]:
    pairs = [Instance("loglikelihood", {}, pair, 0) for pair in PAIRS]
    texts = [Instance("loglikelihood_rolling", {}, (text,), 0) for text in TEXTS]
    likelihoods = [score for score, _ in model.loglikelihood(pairs, disable_tqdm=True)]
    return [*likelihoods, *model.loglikelihood_rolling(texts, disable_tqdm=True)]


def rolling_by_command(folder: Path) -> list[float]:
    command = [os.environ["TESSERA"], "eval", "--model", str(folder), "--window", str(POSITIONS), "--json"]
    return [-json.loads(subprocess.check_output([*command, "--text", text]))["sum_nll"] for text in TEXTS]


def worst(ours: list[float], theirs: list[float]) -> float:
    return max(abs(a - b) for a, b in zip(ours, theirs, strict=True))


def main() -> None:
    torch.manual_seed(0)
    errors: list[float] = []
    for name, (named, added, fields, same_windows) in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            write_model(Path(scratch), named, added, fields)
            expected = answers(HFLM(scratch, dtype="float32", device="cpu", batch_size=1))
            found = {"back end": worst(answers(TesseraLM(scratch)), expected)}
            if same_windows:
                found["eval"] = worst(rolling_by_command(Path(scratch)), expected[len(PAIRS) :])
        print(f"{name:32}", *(f"{who} differs by {error:.1e} " for who, error in found.items()))
        errors += found.values()
    sys.exit(0 if max(errors) <= 2e-3 else "a log-likelihood differs")


if __name__ == "__main__":
    main()
