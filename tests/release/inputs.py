"""Writes the inputs of a release's command lines. They are recorded with it, so this file may change."""

import base64
import gzip
import json
import shutil
import sys
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "cli"))
from arrays import save_safetensors, stored  # noqa: E402
from sentencepiece_file import BPE, sentencepiece_model  # noqa: E402
from tiny_model import TinyModel  # noqa: E402

LINES = [
    "The tide went out, and the boats lay on the sand.",
    "",
    "  She'd counted 12345 shells at Ærø; =SUM(A1) isn't one.\t",
    '潮が引いた 🌊 <b>"then"</b> & the end\u202e',
    "the cat sat on the mat<|endoftext|>and the cat ran",
]
MERGES = ["t h", "th e", "Ġ the", "a n", "an d", "Ġ and", "a t", "Ġ c", "Ġc at", "Ġ s", "o n", "Ġ on"]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def texts():
    story = "\n".join(LINES) + "\n"
    records = [{"id": i, "text": line, "meta": {"title": line[:9]}} for i, line in enumerate(LINES)]
    choices = ["mat", "sand and the sea", "end"]
    return {
        "story.txt": story,
        "story.txt.gz": gzip.compress(story.encode(), mtime=0),
        "windows.txt": "\ufeff" + story.replace("\n", "\r\n"),
        "utf16.txt": story.encode("utf-16"),
        "latin1.txt": b"caf\xe9 au lait \xff\xfe!",
        "records.jsonl": json_lines(records),
        "array.json": json.dumps(records, indent=1, ensure_ascii=False),
        "broken.jsonl": '{"text":"one"}\n{"text":\n\n{"other":1}\n{"text":"two \\ud800","x":NaN}\n',
        "corpus/a.jsonl": json_lines(records),
        "corpus/b/c.jsonl.gz": gzip.compress(json_lines(records[::-1]).encode(), mtime=0),
        "corpus/.hidden": "left out",
        "words.jsonl": json_lines({"text": text} for text in ["the cat sat on the mat", "and the end"]),
        "pairs.jsonl": json_lines(
            {"context": context, "continuation": continuation}
            for context, continuation in [("the cat ", "sat"), ("", "and"), (LINES[0] + " th", "e")]
        ),
        "choices.jsonl": json_lines(
            {"context": context, "choices": choices, "label": label}
            for context, label in [("the cat sat on the", 0), ("the cat sat on a", "1")]
        ),
        "labels.txt": "[IN:WEATHER\n[SL:PLACE\n\n]\n",
        "parse.txt": "[IN:WEATHER Rain in [SL:PLACE Ærø ] ]\n",
        "dict.txt": "262 9\n464 8\n13 7\n290 6\n",
        "predictions.ids": "464 3797 3332 319 262 2603 50256\n15496 995 50256 50256\n\n40 588 -100 340\n",
        "targets.ids": "464 3797 3332 319 257 2603 -100\n15496 995 -100 -100\n\n40 588 340 13\n",
        "printed.ids": "tensor([[15496,   995],\n        [  464,  3290]], device='cuda:0')\n[40, 588]\n",
        "hf.jsonl": '{"input_ids":[15496,995],"attention_mask":[1,1]}\n{"input_ids":[]}\n',
        "table.tsv": "# a comment\nsource\tpredictions\ttargets\n"
        "hi\t15496 995\t[464, -100]\nno\t\t198 50256\n",
        "table.csv": 'n;predictions\r\n1;"tensor([15496, 11, 1])"\r\n2;26 995\r\n',
        "table.jsonl": '{"n": 1, "out": {"ids": [15496, 1]}}\n{"out": {"ids": null}}\n',
        "config.toml": '[encode]\nlines = true\neos = true\nformat = "jsonl"\n[count]\nfield = "meta.title"\n'
        '[decode]\nskip_special = true\n[score]\nshift = true\nz-loss = 0.01\nprecision = "f32"\n'
        '[eval]\nmodel = "model"\nstride = 8\n[dump]\nlimit = 3\n',
    }


def tokenizers():
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable} | {chr(256 + i): byte for i, byte in enumerate(others)}
    tokens = [*byte_of, *(merge.replace(" ", "") for merge in MERGES)]
    vocabulary = {token: i for i, token in enumerate([*tokens, "<|endoftext|>"])}
    end = {"id": len(tokens), "content": "<|endoftext|>", "special": True}
    description = {
        "added_tokens": [end | dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)],
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True},
        "decoder": {"type": "ByteLevel"},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": MERGES},
    }
    ranks = (base64.b64encode(bytes(map(byte_of.get, token))).decode() for token in tokens)
    pieces = ["<unk>", "<s>", "</s>", "▁the", "he", "▁t", "at", "▁c", "▁cat", "▁", *"thecasonmd"]
    return {
        "model/tokenizer.json": json.dumps(description, ensure_ascii=False),
        "model/tokenizer_config.json": json.dumps(dict.fromkeys(["bos_token", "eos_token"], end["content"])),
        "pair/vocab.json": json.dumps(vocabulary, ensure_ascii=False),
        "pair/merges.txt": "#version: 0.2\n" + "\n".join(MERGES) + "\n",
        "ranks.tiktoken": "".join(f"{token} {rank}\n" for rank, token in enumerate(ranks)),
        "unigram.model": sentencepiece_model(pieces),
        "bpe.model": sentencepiece_model(pieces, BPE),
    }


def write_arrays(folder):
    random = np.random.default_rng(0)
    hidden, weights = random.normal(size=(2, 5, 8)).astype("f4"), random.normal(size=(90, 8)).astype("f4")
    targets = random.integers(80, size=(2, 5))
    targets[0, 4] = -100
    mask = np.array([[1, 1, 1, 1, 1], [0, 1, 1, 1, 1]])
    arrays = {"hidden": hidden, "weights": weights, "targets": targets, "mask": mask}
    arrays |= {"bias": random.normal(size=90).astype("f4"), "logits": (hidden @ weights.T).astype("f2")}
    arrays |= {"rows": np.array([[464, 3797, 50256], [15496, 995, 13]], "i4"), "columns": weights.T}
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    np.savez_compressed(folder / "flat.npz", h=hidden[1].astype("f8"), t=targets[1].astype("u1"))
    save_safetensors(folder / "head.safetensors", **{"lm_head.weight": stored(weights, "bf16")})
    save_safetensors(folder / "batch-0.safetensors", hidden=hidden, labels=targets, attention_mask=mask)
    save_safetensors(
        folder / "batch-1.safetensors", hidden=stored(hidden[:1, :3], "bf16"), targets=targets[:1, :3]
    )


def write_inputs(folder):
    for name, content in (texts() | tokenizers()).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    write_arrays(folder)
    TinyModel(folder / "model", dtype="F16", vocab_size=272, n_embd=8, n_positions=24)
    shutil.copytree(folder / "model", folder / "tuned")
    TinyModel(folder / "tuned", dtype="F16", seed=1, vocab_size=272, n_embd=8, n_positions=24)
