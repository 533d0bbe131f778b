"""Writes tokenizers' files for the tests, and runs them."""

import base64
import functools
import json
import shutil
from pathlib import Path

from support import ROOT, tessera

GPT2_MERGES = ROOT / "data/gpt2/merges.txt"
VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
HIDDEN = [byte for byte in range(256) if byte not in VISIBLE]
# GPT-2's spelling of each byte, in order of id.
BYTE_OF = {chr(byte): byte for byte in VISIBLE} | {chr(256 + i): byte for i, byte in enumerate(HIDDEN)}


def ids(text, *options):
    return [int(word) for word in tessera("encode", *options, stdin=text.encode()).split()]


def decoded(token_ids, *options):
    return tessera("decode", *options, stdin=" ".join(map(str, token_ids)).encode()).decode()


@functools.cache
def gpt2_merges():
    return GPT2_MERGES.read_text().splitlines()[1:]


@functools.cache
def gpt2_tokens():
    return [*BYTE_OF, *(merge.replace(" ", "") for merge in gpt2_merges()), "<|endoftext|>"]


def gpt2_vocab():
    return {token: id for id, token in enumerate(gpt2_tokens())}


@functools.cache
def gpt2_json():
    return json.dumps(
        {
            "added_tokens": [{"id": 50256, "content": "<|endoftext|>", "special": True}],
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
            "model": {"type": "BPE", "vocab": gpt2_vocab(), "merges": gpt2_merges()},
        }
    )


def rank_lines(tokens):
    return "".join(f"{base64.b64encode(token).decode()} {rank}\n" for rank, token in enumerate(tokens))


def r50k():
    return rank_lines(bytes(map(BYTE_OF.get, token)) for token in gpt2_tokens()[:-1])


def save(folder, files):
    """Each file is a path to copy, text, or a value to write as JSON."""
    for name, content in files.items():
        if isinstance(content, Path):
            shutil.copyfile(content, folder / name)
        else:
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder
