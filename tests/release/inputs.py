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
from gguf_models import gguf_bytes, metadata_of, tensors_of  # noqa: E402
from quantized import groups_of, packed  # noqa: E402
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
TEMPLATE = """{% for message in messages %}<|im_start|>{{ message.role }}
{{ message.content }}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
TAGGED_TEMPLATE = """{{ greeting }}{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}
{% for m in messages %}{{ m.role[0] | upper }}: {% if m.role == 'assistant' %}
{% generation %}{{ m.content }}{{ eos_token }}{% endgeneration %}{% else %}{{ m.content }} {% endif %}
{% endfor %}"""
CARD = """---
configs:
- config_name: long
  default: true
  data_files:
  - {split: train, path: long/a.jsonl}
  - {split: test, path: long/b.jsonl}
- config_name: short
  data_files: short/*.jsonl
---
"""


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


def conversations():
    def said(*contents):
        return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(contents)]

    exchanges = [
        [{"role": "system", "content": "Be brief."}, *said("the cat?", "on the mat")],
        said("and then", "the end 🌊", "<|im_end|>", "no"),
        said("one", "the sand"),
    ]
    unweighted = [turn | {"weight": int(i > 1)} for i, turn in enumerate(said("a", "b", "c", "d"))]
    layouts = [
        {"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}], "system": "s"},
        {"prompt": said("a", "b", "c"), "completion": said("c", "d")[1:]},
        {"prompt": "the cat", "completion": " sat"},
        {"instruction": "a", "input": "b", "output": "c"},
        {"messages": unweighted},
        {"messages": said([{"type": "text", "text": "a"}], "b"), "tools": [{"name": "tide"}]},
    ]
    labelled = [
        {"input_ids": [48, 25, 3363, 13], "labels": [-100, -100, 3363, 13]},
        {"input_ids": [48, 25, 1400], "labels": [-100, 1400, 13]},
        {"input_ids": [40, 588, 340, 0], "completion_mask": [0, 0, 1, 0], "attention_mask": [1, 1, 1, 0]},
        {"input_ids": [464, 3797, 464, 3290], "assistant_masks": [0, 1, 0, 1], "seq_lengths": [2, 2]},
        {"input_ids": [15496, 995, 40, 588], "loss_mask": [0, 1, 0, 1], "position_ids": [0, 1, 0, 1]},
    ]
    return {
        "chats.jsonl": json_lines({"id": i, "messages": turns} for i, turns in enumerate(exchanges)),
        "layouts.jsonl": json_lines(layouts),
        "labelled.jsonl": json_lines(labelled),
        "tagged.jinja": TAGGED_TEMPLATE,
    }


def datasets():
    rows = [{"text": line, "kind": ("prose", "other")[i % 2]} for i, line in enumerate(LINES)]
    ids = [{"input_ids": [15496, 995]}, {"input_ids": [464, 3797, 3332]}]
    return {
        "splits/README.md": "# A card\n",
        "splits/_SUCCESS": "",
        "splits/train.jsonl": json_lines(rows),
        "splits/test.jsonl": json_lines(rows[:1]),
        "carded/README.md": CARD,
        "carded/long/a.jsonl": json_lines(rows[:3]),
        "carded/long/b.jsonl": json_lines(rows[3:]),
        "carded/short/c.jsonl": json_lines(rows[4:]),
        "tokenized/train.jsonl": json_lines(ids),
        "tokenized/test.jsonl": json_lines(ids[1:]),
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
    turns = [
        description["added_tokens"][0] | {"id": len(vocabulary) + i, "content": content}
        for i, content in enumerate(["<|im_start|>", "<|im_end|>"])
    ]
    for_chat = description | {"added_tokens": description["added_tokens"] + turns}
    bos = {"id": end["content"], "ids": [end["id"]], "tokens": [end["content"]]}
    single = [{"SpecialToken": {"id": bos["id"], "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    adding = {"type": "TemplateProcessing", "single": single, "pair": [], "special_tokens": {bos["id"]: bos}}
    ranks = (base64.b64encode(bytes(map(byte_of.get, token))).decode() for token in tokens)
    pieces = ["<unk>", "<s>", "</s>", "▁the", "he", "▁t", "at", "▁c", "▁cat", "▁", *"thecasonmd"]
    return {
        "model/tokenizer.json": json.dumps(description, ensure_ascii=False),
        "model/tokenizer_config.json": json.dumps(dict.fromkeys(["bos_token", "eos_token"], end["content"])),
        "experts/tokenizer.json": json.dumps(for_chat, ensure_ascii=False),
        "experts/tokenizer_config.json": json.dumps({"eos_token": end["content"], "chat_template": TEMPLATE}),
        "leading/tokenizer.json": json.dumps(description | {"post_processor": adding}, ensure_ascii=False),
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
    save_safetensors(folder / "prompted.safetensors", hidden=hidden, labels=targets, loss_mask=mask[::-1])


def experts():
    """The config and the weights of a tiny Qwen 3 with experts."""
    config = {"model_type": "qwen3_moe", "vocab_size": 272, "bos_token_id": 268, "tie_word_embeddings": True}
    config |= {"hidden_size": 32, "num_hidden_layers": 2, "max_position_embeddings": 96}
    config |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16, "intermediate_size": 8}
    config |= {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 8, "norm_topk_prob": True}
    layer = {"input_layernorm": (32,), "post_attention_layernorm": (32,), "mlp.gate": (4, 32)}
    layer |= {f"self_attn.{part}_norm": (16,) for part in "qk"}
    layer |= {f"self_attn.{part}_proj": (16 if part in "kv" else 32, 32) for part in "qkvo"}
    for part, shape in ("gate", (8, 32)), ("up", (8, 32)), ("down", (32, 8)):
        layer |= {f"mlp.experts.{i}.{part}_proj": shape for i in range(4)}
    shapes = {"embed_tokens": (272, 32), "norm": (32,)}
    shapes |= {f"layers.{i}.{name}": shape for i in range(2) for name, shape in layer.items()}
    random = np.random.default_rng(0)
    return config, {
        f"model.{name}.weight": random.normal(len(shape) == 1, 0.25, shape).astype("f2")
        for name, shape in shapes.items()
    }


def in_four_bits(weights):
    """As compressed-tensors stores them, with a scale for each row."""
    tensors = {name: weight for name, weight in weights.items() if "_proj" not in name}
    for name in sorted(weights.keys() - tensors.keys()):
        scales = np.abs(weights[name]).max(axis=1, keepdims=True) / np.float16(7)
        tensors[f"{name}_packed"] = packed(np.round(weights[name] / scales).astype(int) + 8, 4)
        tensors[f"{name}_scale"], tensors[f"{name}_shape"] = scales, np.array(weights[name].shape)
    return tensors


def write_experts(folder):
    """The checkpoint, a quantized copy, and a Hugging Face cache with its tokenizer and a GGUF file."""
    config, weights = experts()
    cached = folder / "hub/models--tiny--chat"
    snapshot = shutil.copytree(folder / "experts", cached / "snapshots/12ab")
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(snapshot.name)
    tensors = tensors_of(config, {name: weight.astype("f4") for name, weight in weights.items()})
    (snapshot / "chat-Q8_0.gguf").write_bytes(gguf_bytes(metadata_of(config), tensors, "Q8_0"))
    shutil.copytree(folder / "experts", folder / "int4")
    scheme = groups_of(num_bits=4, type="int", strategy="channel", symmetric=True)
    for name, fields, tensors in ("experts", {}, weights), ("int4", scheme, in_four_bits(weights)):
        (folder / name / "config.json").write_text(json.dumps(config | fields))
        save_safetensors(folder / name / "model.safetensors", **tensors)
    (folder / "lora").mkdir()
    adapter = {"peft_type": "LORA", "r": 2, "lora_alpha": 2, "target_modules": ["q_proj"]}
    adapter["base_model_name_or_path"] = "moved"
    (folder / "lora/adapter_config.json").write_text(json.dumps(adapter))
    random = np.random.default_rng(1)
    updates = {
        f"base_model.model.model.layers.{i}.self_attn.q_proj.lora_{side}.weight": random.normal(0, 0.3, shape)
        for i in range(2)
        for side, shape in (("A", (2, 32)), ("B", (32, 2)))
    }
    save_safetensors(
        folder / "lora/adapter_model.safetensors",
        **{name: stored(update, "f16") for name, update in updates.items()},
    )


def write_inputs(folder):
    for name, content in (texts() | conversations() | datasets() | tokenizers()).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    write_arrays(folder)
    write_experts(folder)
    TinyModel(folder / "model", dtype="F16", vocab_size=272, n_embd=8, n_positions=24)
    shutil.copytree(folder / "model", folder / "tuned")
    TinyModel(folder / "tuned", dtype="F16", seed=1, vocab_size=272, n_embd=8, n_positions=24)
