"""The published tokenizers that the checks and the benchmark use, and where their files come from."""

import importlib
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import references
from harness import public_data
from references import Reference, hub_file

WHITESPACE = r"\s*[\r\n]+|\s+(?!\S)|\s+"
CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LLAMA3 = CONTRACTION + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + WHITESPACE
QWEN = LLAMA3.replace("{1,3}", "")
QWEN35 = CONTRACTION + r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + WHITESPACE
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
KIMI = "|".join(
    [
        r"[\p{Han}]+",
        r"[^\r\n\p{L}\p{N}]?" + f"{UPPER}*{LOWER}+{CONTRACTION}?",
        r"[^\r\n\p{L}\p{N}]?" + f"{UPPER}+{LOWER}*{CONTRACTION}?",
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*",
        WHITESPACE,
    ]
)


@dataclass(frozen=True)
class Published:
    name: str
    path: Path
    reference: Callable[[], Reference]
    with_special: Callable[[], Reference] | None = None  # the reference for --allow-special
    encoding: Callable[[], Any] | None = None  # tiktoken's, for the files that hold ranks


def makers_module(requirement: str, name: str, *options: str) -> Any:
    folder = str(references.package_apart(requirement, *options))
    if folder not in sys.path:
        sys.path.append(folder)
    return importlib.import_module(name)


def of_ranks(name: str, path: Path, encoding: Callable[[], Any], knows_special: bool = True) -> Published:
    def reference(allow_special: bool = False) -> Reference:
        return references.with_tiktoken(encoding(), allow_special)

    return Published(name, path, reference, partial(reference, True) if knows_special else None, encoding)


def of_json(name: str, path: Path) -> Published:
    reference = partial(references.with_tokenizers, path)
    return Published(name, path, reference, partial(reference, True))


def of_model(name: str, path: Path) -> Published:
    return Published(name, path, partial(references.with_sentencepiece, path))


def llama(version: int) -> Published:
    module = makers_module("llama-models==0.3.0", f"llama_models.llama{version}.tokenizer", "--no-deps")
    path = Path(module.__file__).with_name("tokenizer.model")
    return of_ranks(f"Llama {version}", path, lambda: module.Tokenizer(path).model)


def tekken() -> Published:
    module = makers_module("mistral-common==1.13.1", "mistral_common.tokens.tokenizers.tekken")
    path = Path(module.__file__).parents[2] / "data" / "tekken_240911.json"
    load = partial(module.Tekkenizer.from_file, path)
    return Published("Tekken", path, lambda: references.with_tekken(load()), encoding=lambda: load()._model)


def all_published() -> Iterator[Published]:
    """Those whose files are at hand. The others are reported as skipped."""
    for name in "p50k", "cl100k", "o200k":
        if path := public_data(f"tokenizers/{name}_base.tiktoken"):
            yield of_ranks(name, path, partial(references.tiktoken_encoding, path))
    for name, file, pattern in ("Qwen", "qwen", QWEN), ("Kimi K2", "kimi-k2", KIMI):
        if path := public_data(f"tokenizers/{file}.tiktoken"):
            yield of_ranks(name, path, partial(references.tiktoken_encoding, path, pattern), False)
    yield from (llama(3), llama(4), tekken())

    for name, file in {
        "GPT-NeoX": "gpt-neox-tokenizer.json",
        "DeepSeek": "deepseek/tokenizer.json",
        "Llama 2 JSON": "llama2-tokenizer.json",
        "Mistral v3 JSON": "mistral-v3-tokenizer.json",
        "Llama 2 .model": "llama2.model",
        "Mistral v1 .model": "mistral-v1.model",
        "Mistral v3 .model": "mistral-v3.model",
    }.items():
        if path := public_data(f"tokenizers/{file}"):
            yield (of_json if path.suffix == ".json" else of_model)(name, path)
    for name, model in {
        "GPT-2": "openai-community/gpt2",
        "RoBERTa": "FacebookAI/roberta-base",
        "SmolLM2": "HuggingFaceTB/SmolLM2-135M",
        "T5": "google-t5/t5-small",
        "XLM-R": "FacebookAI/xlm-roberta-base",
        "BERT": "google-bert/bert-base-uncased",
        "mBERT": "google-bert/bert-base-multilingual-cased",
    }.items():
        yield of_json(name, hub_file(model, "tokenizer.json"))
    yield of_model("T5 .model", hub_file("google-t5/t5-small", "spiece.model"))
    yield of_model("XLM-R .model", hub_file("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model"))
