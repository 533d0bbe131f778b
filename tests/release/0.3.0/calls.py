"""The calls that the release's page on Python added, on the files beside this one. Prints their results."""

import json
import os
import pickle
import tempfile
import warnings
from pathlib import Path

import tessera
from tessera import commands

os.chdir(Path(__file__).parent / "files")
os.environ["HF_HUB_CACHE"] = "hub"
warnings.filterwarnings("ignore", "the input holds <")
CHATS = [json.loads(line) for line in Path("chats.jsonl").read_text().splitlines()]


def running_commands(scratch):
    tides, train = scratch / "tides.bin", scratch / "train.bin"
    text = "The tide went out.\nIt came back at noon."
    chats = {"files": "chats.jsonl", "tokenizer": "experts"}
    parts = [scratch / "first", scratch / "second"]
    ranking = commands.eval("words.jsonl", model=["int4"], baseline="experts", precision="f32")
    return {
        "encode": commands.encode(text=text, lines=True, eos=True, output=tides)["tokens"],
        "pack": commands.pack(mix={tides: 1}, tokens=26, output=train).documents,
        "grep": [(match.doc, match.text) for match in commands.grep("no+n", tides)],
        "decode": commands.decode(tides),
        "dump": commands.dump("words.jsonl", docs=range(1, 2)),
        "vocab": commands.vocab([995]),
        "count": commands.count(**chats, chat_template="tagged.jinja", template_arg={"greeting": False}),
        "shards": [commands.count(**chats, shard=(i, 2), output=part) for i, part in enumerate(parts)],
        "merge": commands.merge(parts),
        "stats": commands.stats("splits", dataset_split="train", group_by="kind").tokenizers[0].groups,
        "compare": commands.compare(predictions="tokens/plain.ids", targets="tokens/set.bin"),
        "score": commands.score("prompted.safetensors", weights="weights.npy", shift=True).mean_nll,
        "eval": [(each.model, each.kl) for each in ranking.models],
    }


def encoding_chats():
    tok = tessera.Tokenizer("experts")
    batches = [
        tok.encode_chats([chat["messages"] for chat in CHATS]),
        tok.encode_chats(CHATS, train_on="last"),
        tok.encode_chats(CHATS, chat_template="tagged.jinja", template_arg={"greeting": "Hi"}),
    ]
    return [
        [tok.decode(batch.ids[batch.trained]), batch.offsets.tolist(), batch.labels(2).tolist()]
        for batch in batches
    ]


def reading_token_files():
    def contents(name):
        file = tessera.TokenFile(f"tokens/{name}")
        trained = None if file.trained is None else int(file.trained.sum())
        return [len(file), file.ids[:3].tolist(), str(file[1].dtype), trained, file.labels(1).tolist()]

    copy = pickle.loads(pickle.dumps(tessera.TokenFile("tokens/plain.bin")))
    return {
        **{name: contents(name) for name in ("plain.bin", "set.bin", "chats.jsonl", "cut.npy", "fit.npy")},
        "folder": [ids.tolist() for ids in tessera.TokenFile("tokenized", dataset_split="train")],
        "pickle": [copy[0].tolist(), str(copy.ids.dtype)],
    }


def comparing():
    model, original = (tessera.Model(name, precision="f32", threads=1) for name in ("int4", "experts"))
    chats = [chat["messages"] for chat in CHATS]
    results = [model.evaluate(chats, baseline=each) for each in (original, "experts", "chats.baseline")]
    return [[result.tokens, result.mean_nll, result.kl, result.delta_nll] for result in results]


with tempfile.TemporaryDirectory() as folder:
    jobs = {"commands": running_commands(Path(folder)), "chats": encoding_chats()}
print(json.dumps(jobs | {"token_files": reading_token_files(), "comparing": comparing()}))
