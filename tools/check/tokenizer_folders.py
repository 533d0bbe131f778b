"""Saves randomly changed tokenizers with transformers, and compares what each of us reads from the folder."""

# needs: protobuf

import argparse
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import TESSERA, public_data
from references import hub_file

NEW_WORDS = ["zorbix", "Quux Corp", "naïve2", "[x]"]
NEW_SPECIAL = ["<|turn|>", "<|done|>", "[NEW_PAD]", "<tool>"]
ATOMS = [
    *" " * 8,
    "  ",
    "\n",
    "In 2024",
    "Rain",
    "fell",
    "the",
    "É",
    "e\u0301",
    "猫",
    "🦉",
    "'s",
    ".",
    *NEW_WORDS,
]
SETTINGS = ("lstrip", "rstrip", "normalized", "single_word", "special")
CLASS_SETTINGS = ("add_prefix_space", "legacy", "do_lower_case", "tokenize_chinese_chars")


def sources() -> Iterator[tuple[str, dict[str, Path]]]:
    """Each class, with the files that it is first loaded from."""

    def from_hub(model: str, *names: str) -> dict[str, Path]:
        return {name: hub_file(model, name) for name in names}

    for name in "GPT2", "Qwen2", "GPTNeoX":
        yield name, from_hub("openai-community/gpt2", "vocab.json", "merges.txt")
    yield "Roberta", from_hub("FacebookAI/roberta-base", "vocab.json", "merges.txt")
    yield "Bert", from_hub("google-bert/bert-base-uncased", "vocab.txt")
    yield "T5", from_hub("google-t5/t5-small", "spiece.model")
    yield "XLMRoberta", from_hub("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model")
    for name in "llama2", "mistral-v3":
        if path := public_data(f"tokenizers/{name}.model"):
            yield "Llama", {"tokenizer.model": path}


def change(tokenizer: Any, chooser: random.Random) -> None:
    from transformers import AddedToken

    def some(texts: list[str], **fixed: bool) -> list[Any]:
        return [
            AddedToken(text, lstrip=chooser.random() < 0.3, rstrip=chooser.random() < 0.3, **fixed)
            for text in chooser.sample(texts, chooser.randint(1, 3))
        ]

    changes: list[Callable[[], Any]] = [
        lambda: tokenizer.add_tokens(some(NEW_WORDS)),
        lambda: tokenizer.add_special_tokens(
            {"extra_special_tokens": some(NEW_SPECIAL, special=True)}, False
        ),
        lambda: tokenizer.add_special_tokens({"eos_token": "<|done|>"}),
        lambda: tokenizer.add_special_tokens({"bos_token": "<|turn|>"}),
        lambda: tokenizer.add_special_tokens(
            {"pad_token": chooser.choice(["[NEW_PAD]", tokenizer.unk_token])}
        ),
    ]
    for each in chooser.sample(changes, chooser.randint(2, len(changes))):
        each()


def saved_folders(tokenizer: Any, files: dict[str, Path], folder: Path) -> Iterator[str]:
    """Leaves each layout in `folder` in turn: today's, and those that older versions wrote."""
    tokenizer.save_pretrained(folder)
    for name, path in files.items():
        shutil.copyfile(path, folder / name)
    yield "with tokenizer.json"

    config_path = folder / "tokenizer_config.json"
    config = json.loads(config_path.read_text())
    opposite = {name: not config[name] for name in CLASS_SETTINGS if isinstance(config.get(name), bool)}
    config_path.write_text(json.dumps(config | opposite))
    yield f"with tokenizer.json and {opposite}"

    added = tokenizer.added_tokens_decoder
    (folder / "tokenizer.json").unlink()
    listed = {
        id: {"content": str(token)} | {name: getattr(token, name) for name in SETTINGS}
        for id, token in added.items()
    }
    config_path.write_text(json.dumps(config | {"added_tokens_decoder": listed}))
    yield "with added_tokens_decoder"

    config.pop("added_tokens_decoder", None)
    config_path.write_text(json.dumps(config | {"eos_token": tokenizer.unk_token}))
    (folder / "special_tokens_map.json").write_text(json.dumps(tokenizer.special_tokens_map))
    new = {str(token): id for id, token in added.items() if id >= tokenizer.vocab_size}
    (folder / "added_tokens.json").write_text(json.dumps(new))
    yield "with added_tokens.json"


def verdict(folder: Path, chooser: random.Random) -> tuple[str, str]:
    """Either equal or DIFFERENT, and then the details."""
    from transformers import AutoTokenizer

    theirs = AutoTokenizer.from_pretrained(folder)
    atoms = [*ATOMS, *NEW_SPECIAL, *theirs.all_special_tokens[:8]]
    texts = ["".join(chooser.choices(atoms, k=chooser.randint(1, 12))) for _ in range(300)]
    bos, eos = ([] if id is None else [id] for id in (theirs.bos_token_id, theirs.eos_token_id))
    if (first := theirs.encode("a")[:1]) != theirs.encode("a", add_special_tokens=False)[:1]:
        bos = first
    options = ["--allow-special", "--jsonl", *["--bos"] * len(bos), *["--eos"] * len(eos)]
    records = "".join(json.dumps({"text": text}) + "\n" for text in texts)
    ours = subprocess.run(
        [TESSERA, "encode", "-t", folder, *options], input=records, capture_output=True, text=True
    )
    if ours.returncode != 0:
        return "DIFFERENT", ours.stderr.strip()
    for text, line in zip(texts, ours.stdout.splitlines(), strict=True):
        expected = bos + theirs.encode(text, add_special_tokens=False) + eos
        if list(map(int, line.split())) != expected:
            return "DIFFERENT", f"{text!r} gives {line} for {expected}"
    return "equal", ""


def check(name: str, files: dict[str, Path], seed: int, scratch: Path) -> Iterator[bool]:
    import transformers

    chooser = random.Random(f"{name} {seed}")
    for file, path in files.items():
        (scratch / file).symlink_to(path)
    choices = {"Bert": ["do_lower_case"], "T5": [], "Llama": ["add_prefix_space", "legacy"]}.get(
        name, ["add_prefix_space"]
    )
    options = {option: chooser.random() < 0.5 for option in choices}
    tokenizer = getattr(transformers, f"{name}Tokenizer").from_pretrained(scratch, **options)
    change(tokenizer, chooser)
    for layout in saved_folders(tokenizer, files, scratch / "saved"):
        outcome, details = verdict(scratch / "saved", chooser)
        print(f"{outcome:<10}{name} {seed} {options}, {layout}. {details}", flush=True)
        yield outcome != "DIFFERENT"


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/check/run tokenizer_folders", description=__doc__)
    parser.add_argument("--variants", type=int, default=1, help="of each class (default: 1)")
    parser.add_argument("--only", default="", metavar="REGEX", help="just the classes that match")
    args = parser.parse_args()
    results: list[bool] = []
    for number, (name, files) in enumerate(sources()):
        for variant in range(args.variants if re.search(args.only, name) else 0):
            with tempfile.TemporaryDirectory() as scratch:
                results += check(name, files, 100 * number + variant, Path(scratch))
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(not results or not all(results))


if __name__ == "__main__":
    main()
