"""Writes the first inputs and the dictionary of a fuzz target: seeds.py TARGET FOLDER

Each function gives inputs in the layout that the target of its name reads.
"""

import base64
import gzip
import io
import json
import random
import re
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
from gguf_models import gguf_bytes
from quantized import DTYPES, SCHEMES
from sentencepiece_file import sentencepiece_model
from support import tessera
from tiny_model import TinyModel
from tokenizer_shapes import SHAPES

SEPARATOR = b"\n8<\n"
TEXT = "The cat's 1234  hats\r\n\n[IN:A ΟΔΟΣ İ e\u0301 ﬁ ]<s> <mask>  ab;\n\n/ 猫。🦉 abab   "


def fields(choices, *contents):
    as_bytes = [
        c if isinstance(c, bytes) else (c if isinstance(c, str) else json.dumps(c)).encode() for c in contents
    ]
    return bytes(choices) + SEPARATOR.join(as_bytes)


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def npy():
    cube = np.arange(12).reshape(2, 3, 2)
    for i, dtype in enumerate(["<f4", ">f8", "<f2", "<i8", ">u2", "i1", "?", "V2"]):
        yield saved(
            np.asarray(cube.astype("<u2").view(dtype) if dtype == "V2" else cube, dtype, order="CF"[i % 2]),
            (1 + i % 3, 0),
        )
    for limit in (zipfile.ZIP64_LIMIT, 0):
        zipfile.ZIP64_LIMIT = limit
        for save in (np.savez, np.savez_compressed):
            file = io.BytesIO()
            save(file, logits=cube.astype("<f4"), labels=cube[0])
            yield file.getvalue()


def safetensors():
    for dtype, size in {"F32": 4, "BF16": 2, "F16": 2, "F64": 8, "I64": 8, "U8": 1, "BOOL": 1}.items():
        header = {
            "__metadata__": {"format": "pt"},
            "a": {"dtype": dtype, "shape": [2, 3], "data_offsets": [0, 6 * size]},
            "b": {"dtype": "I32", "shape": [], "data_offsets": [6 * size, 6 * size + 4]},
        }
        text, data = json.dumps(header).encode(), bytes(range(6 * size + 4))
        yield fields([0], text, data)
        yield fields([1], struct.pack("<Q", len(text)) + text + data)


def gguf():
    metadata = {
        "general.alignment": 32,
        "name": "a",
        "on": True,
        "rate": 0.5,
        "tokens": ["a", "bc"],
        "ids": [1, 2],
    }
    for kind in ("F32", "F16", "Q8_0"):
        yield gguf_bytes(metadata, {"matrix": np.ones((1, 256), "f4"), "bias": np.ones(3, "f4")}, kind)


def quantized():
    for config, scheme, case in SCHEMES.values():
        parts = []
        tensors, _ = scheme(np.random.RandomState(0), (2, 32, 64) if case == "gpt_oss" else (32, 64))
        for ending, tensor in tensors.items():
            dtype = DTYPES[tensor.dtype.str[1:]]
            words = [f"a{ending}", dtype if "F8" in dtype else dtype.lower(), *map(str, tensor.shape)]
            parts += [" ".join(words), tensor.tobytes()[:256]]
        yield fields([], config, *parts)


def token_files():
    ids = np.arange(60, 240, 2)
    for content in [
        b"1 2 3\n\n230 140 171 300\r\n",
        b"tensor([[1, 2],\n [3, -100]], device='cuda:0', dtype=torch.int32)\n[np.int64(4)]",
        b'{"ids":[1,2],"offsets":[[0,1],[1,2]]}\n{"a":"\\"","input_ids": [3]}\n',
        "1 2\n".encode("utf-16"),
        b"12 " * 1400,
        saved(ids.astype("<u2")),
        saved(ids.astype(">i8").reshape(3, -1)),
        np.array([20240520, 1, len(ids)] + [0] * 253, "<i4").tobytes() + ids.astype("<u2").tobytes(),
    ]:
        yield fields([0, 0, 0, 1, 2], content)
        yield fields([0, 0, 0, 1, 2], gzip.compress(content, mtime=0))
    yield fields([0, 0, 0, 0, 2], subprocess.check_output(["zstd", "-c"], input=b"1 2 3\n" * 9))
    yield fields([1, 0, 1, 0, 40], ids.astype("<u4").tobytes())
    yield fields([2, 0, 0, 0, 40], gzip.compress(ids.astype("<u2").tobytes(), mtime=0))
    index = b"MMIDIDX\0\0" + struct.pack("<QBQQ2i2q4q", 1, 8, 2, 4, 50, 40, 0, 100, 0, 1, 1, 2)
    yield fields([1, 0, 0, 0, 7], ids.astype("<u2").tobytes(), index)


def rank_files():
    tokens = ["ab", "abab", " a", "at", "cat", "  ", "猫", "hats", "\n\n"]
    ranks = "".join(f"{base64.b64encode(t.encode()).decode()} {256 + i}\n" for i, t in enumerate(tokens))
    for regex in ("", r"(?i:'s)|[^ \v\]a-z]+|\u00e9?\x{61}+|[0-9]{1,3}| +(?!b)"):
        yield fields([1], ranks, TEXT, regex)
    yield fields([0], "\ufeff" + ranks.replace("\n", "\r\n"), TEXT)


def tokenizers():
    vocab = {token: i for i, token in enumerate([*"abct'Ġ1Ċ", "ab", "Ġa", "abab", "<s>", "</s>"])}
    merges = ["a b", "Ġ a", "ab ab"]
    added = [
        {"id": 11, "content": "<s>", "special": True},
        {"id": 13, "content": "<mask>", "lstrip": True, "rstrip": True, "normalized": True, "special": False},
    ]
    config = {"bos_token": {"content": "<s>"}, "eos_token_id": [12], "add_prefix_space": True}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
    steps = [
        {"type": "Split", "pattern": {"String": ";"}, "behavior": "MergedWithNext", "invert": False},
        {"type": "Split", "pattern": {"Regex": "[a-c]+| "}, "behavior": "Isolated"},
        {"type": "Digits", "individual_digits": True},
    ]
    plain = {"model": {"type": "BPE", "vocab": vocab, "merges": merges}, "pre_tokenizer": byte_level}
    yield fields(
        [0, 0],
        TEXT,
        {**plain, "added_tokens": added, "post_processor": {"cls": ["<s>", 11], "sep": ["</s>", 12]}},
    )
    for step, form in zip(steps, ["NFC", "NFKC", "NFC"], strict=True):
        whole = {
            "added_tokens": added,
            "normalizer": {"type": "Sequence", "normalizers": [{"type": form}]},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": [step, {"type": "ByteLevel"}]},
            "post_processor": {"type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>"}}]},
            "model": {
                "vocab": vocab,
                "merges": [m.split() for m in merges],
                "ignore_merges": True,
                "dropout": None,
            },
        }
        yield fields([1, 0], TEXT, whole, "", "", config)
    two_files = ["", vocab, "#version: 0.2\n" + "\n".join(merges)]
    yield fields([1, 0], TEXT, *two_files, config)
    yield fields([0, 1], TEXT, *two_files, "", "", "8 9\n0 5\n1 2\nmadeupword0000 0\n", "[IN:A\r\n]\n")
    for name, shape in SHAPES.items():
        yield fields([1, 0], TEXT, *(["", "", "", ""] if name.endswith(".model") else []), shape)


def sentencepiece_models():
    for seed in range(4):
        yield random.Random(seed).randbytes(300)


def patterns():
    for dialect in 0, 1:
        yield fields([dialect], TEXT, r"(?i:'s|'ll)|[^\r\n\p{L}\p{N}]?[\p{Lu}&&[^\p{Han}]]*\w+?|\s+(?!\S)")
        yield fields(
            [dialect], TEXT, r"(?m)^(?<a>.)\1$|\b\d{,3}|(?<=[a-c])\x{732b}\u00e9*+|(?>\P{Greek}\h)\z"
        )


def tokenizer_folders():
    listed = {"9": {"content": "<x>", "special": True, "lstrip": True}, "10": {"content": "hats"}}
    config = {"added_tokens_decoder": listed, "eos_token": "<x>", "extra_ids": 2, "add_prefix_space": False}
    pieces = ["<unk>", "<s>", "</s>", "▁", "a", "b", "ab", "▁a", "t"]
    for name in "Llama", "Gemma", "T5", "XLMRoberta":
        named = config | {"tokenizer_class": f"{name}Tokenizer", "legacy": True}
        yield fields([1], TEXT, "<mask>=20", "", named, "", "", "", sentencepiece_model(pieces))
    old = [{"pad_token": {"content": "<p>"}, "additional_special_tokens": ["<s>"]}, {"<p>": 4}]
    bert = ['{"model_type": "bert", "eos_token_id": [1], "a": NaN}', "", "[UNK]\nab\n##ab\nthe\n"]
    yield fields([1], TEXT, "", "", {"do_lower_case": False}, *old, *bert)
    pair = [{"a": 0, "b": 1, "Ġ": 2, "ab": 3}, "a b\n"]
    yield fields([0], TEXT, "", "", "", *old, {"model_type": "qwen2"}, "", "", *pair)

    ranks = [{"rank": i, "token_bytes": base64.b64encode(bytes([i])).decode()} for i in range(256)]
    sizes = {"pattern": r"\w+", "default_vocab_size": 259, "default_num_special_tokens": 3}
    tekken = {"config": sizes, "special_tokens": [{"rank": 0, "token_str": "<s>"}], "vocab": ranks}
    yield fields([1], TEXT, "<y>=1", json.dumps(tekken, separators=(",", ":")))
    byte_level = {
        "model": "gpt2",
        "pre": "smollm",
        "tokens": [*pair[0]],
        "merges": ["a b"],
        "eos_token_id": 1,
    }
    scored = {
        "model": "llama",
        "tokens": pieces,
        "scores": [0.5] * 9,
        "token_type": [2, 3, 3, 1, 1, 1, 1, 1, 4],
    }
    for keys in byte_level, scored:
        yield fields([1], TEXT, "", gguf_bytes({f"tokenizer.ggml.{key}": keys[key] for key in keys}, {}))


def fast_and_plain():
    cases = (Path(__file__).parents[1] / "tokenize" / "gpt2_cases.jsonl").read_text().split("\n")
    texts = [
        TEXT * 3,
        "ゼウスのドラゴン、молоко ǅʰſ'LL ²٣\u00a0\u3000\u0085" * 3,
        "=" * 200 + " " * 70,
        *cases,
    ]
    for i, text in enumerate(texts):
        yield fields([i, i // 5, i], text)


def columns():
    yield fields([0, 0], "pred", "gold", "# title\nid\tpred\tgold\r\n0\t[464, 2068]\ttensor([13, -100])\n")
    yield fields([1, 1], "2", "", '\ufeffsep=,\n7,"1, 50256,\n 198",x\n8,[28, 1],"a ""b"""\n')
    yield fields([0, 0], "Pred", "1", "#n;pred\n5;163 234\n;\n")
    yield fields([0, 1], "a.b", "2", '{"a": {"b": [1, 2]}, "c": "3 4", "d": NaN}\n{"a.b": null, "\\"": []}\n')


def records_of(part):
    at = 16
    while at < len(part) - 16:
        (size,) = struct.unpack_from("<Q", part, at)
        yield part[at + 8 : at + 8 + size]
        at += size + 16


def parts():
    with tempfile.TemporaryDirectory() as folder:
        yield from parts_in(Path(folder))


def parts_in(folder):
    np.savez(
        folder / "batch", logits=np.sin(np.arange(48.0)).reshape(2, 3, 8), labels=[[1, 2, 3], [4, -100, 6]]
    )
    np.savez(folder / "longer", logits=np.ones((1, 4, 8)), labels=[[0, 1, 2, 3]])
    np.savez(folder / "pair", logits=np.eye(3, 8), baseline_logits=np.ones((3, 8)), labels=[0, 1, 2])
    TinyModel(folder / "model", vocab_size=50257, n_embd=4)
    (folder / "text").write_text("a 猫\nb c\n")
    (folder / "choices.jsonl").write_text('{"context": "a", "choices": ["b", "c d"], "label": 1}\n')
    details = ["--debug-file", "debug.tsv", "--top-k", 2]
    evaluate = ["eval", "--model", "model", "-t", "gpt2", *details]
    for command, outputs in [
        (["count", "text"], [0, 0, 0]),
        (["score", "batch.npz", "longer.npz", "--shift", *details], [1, 1, 3]),
        (["score", "batch.npz", "--no-shift", "-t", "gpt2", *details], [1, 0, 4]),
        ([*evaluate, "text", "--lines"], [1, 0, 1]),
        ([*evaluate, "text", "--lines", "--last-word"], [1, 0, 2]),
        ([*evaluate, "choices.jsonl"], [1, 0, 4]),
        (["score", "pair.npz", *details], [1, 0, 3]),
        ([*evaluate, "choices.jsonl", "--baseline", "model"], [1, 0, 4]),
    ]:
        tessera(*command, "--shard", "0/1", "-o", "part", cwd=folder)
        part = (folder / "part").read_bytes()
        yield fields([1, *outputs, 0, 0], part)
        yield fields([0, *outputs, 0, 1], *records_of(part))
    for name in ("ids", "jsonl", "bin", "npy", "llmc", "megatron"):
        options = [
            "--lines",
            "--file-tokens",
            4,
            "--shard",
            "0/1",
            "--offsets" if name == "jsonl" else "--eos",
        ]
        tessera("encode", "text", *options, "-f", name, "-o", name, cwd=folder)
        manifest = (folder / f"{name}.manifest.json").read_text()
        files = [(folder / file["name"]).read_bytes() for file in json.loads(manifest)["files"]]
        # Version 1 has no checksum, so the fuzzer can change its fields before the target seals it.
        unsealed = {**json.loads(manifest), "version": 1}
        del unsealed["checksum"]
        yield fields([0, 0, 0, 0, 1, 1], json.dumps(unsealed), *files)


def saved_baselines():
    for dtype, size in ("F32", 4), ("BF16", 2):
        with tempfile.TemporaryDirectory() as folder:
            model, path = TinyModel(Path(folder), dtype, vocab_size=6, n_embd=32), Path(folder, "saved")
            options = ["--ids", "--stride", 16, "--save-baseline", path]
            tessera("eval", "--model", model.folder, *options, stdin=b"1 2\n3 4 5\n")
            file = io.BytesIO(path.read_bytes())
        yield fields([], *map(file.read, (128, 6 * 32 * size, 6 * 4, -1)))


def chat_templates():
    variables, *cases = (Path(__file__).parents[1] / "jinja" / "cases.jsonl").read_text().split("\n")[:-1]
    given = json.loads(variables)
    for source, _ in map(json.loads, cases):
        names = [name for name in given if re.search(rf"\b{name}\b", source)]
        yield fields([2], "".join(f"{{% set {name} = messages.{name} %}}" for name in names) + source, given)
    call = {"id": "1", "function": {"name": "f", "arguments": '{"a": 1}'}}
    messages = [
        {"from": "human", "value": TEXT},
        {"role": "assistant", "content": None, "tool_calls": [call], "tool_responses": [{}], "weight": 0},
        {"role": "tool", "content": [{"type": "text", "text": "b"}]},
        {"role": "assistant", "content": "<think>c</think>d"},
    ]
    turn = "<|a|>{{ m.role }} {{ m.content }}{% for c in m.tool_calls %}{{ c|tojson }}{% endfor %}<|end|> "
    for way, body in (0, turn), (2, turn), (1, "{% generation %}" + turn + "{% endgeneration %}"):
        source = (
            "{% for m in messages %}" + body + "{% endfor %}{{ '<|a|>assistant' if add_generation_prompt }}"
        )
        yield fields([way], source, messages, [{"function": {"parameters": "{}"}}])


def dictionary(seeds):
    """The words of the seeds, and numbers at the edges of integer types."""
    words = {
        word
        for seed in seeds
        for word in re.findall(rb'"\w+": ?|[A-Za-z_]{3,20}|[\xc2-\xf4][\x80-\xbf]+', seed)
    }
    edges = [2**bits + step for bits in (16, 24, 31, 32, 63, 64) for step in (-1, 0)]
    words |= {SEPARATOR, b"null", b"[]", b"{}", b"-1", b"1e999", *(b"%d" % edge for edge in edges)}
    return "".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in sorted(words))


if __name__ == "__main__":
    target, folder = sys.argv[1], Path(sys.argv[2])
    seeds = list(globals()[target]())
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    (folder / "dictionary").write_text(dictionary(seeds))
