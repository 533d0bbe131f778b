"""The calls that the release's page on Python shows, on the files beside this one. Prints their results."""

import json
import pickle
from pathlib import Path

import numpy as np
import tessera

HERE = Path(__file__).parent
TEXTS = ["the cat sat on the mat", "", "Café 🌊 and the end"]


def tokenizing():
    tok = tessera.Tokenizer("gpt2")
    batch = tok.encode_batch(TEXTS, threads=1)
    marked = tessera.Tokenizer("gpt2", eos=True, allow_special=True, special={"<sep>": 50257})
    return {
        "encode": [tok.encode("Hello world"), marked.encode("Hello<sep>")],
        "decode": [tok.decode([15496, 995]), tok.decode(batch[2]), tok.decode([12520], errors="ignore")],
        "attributes": [tok.vocab_size, tok.bos_id, tok.eos_id],
        "batch": [
            batch.ids.tolist(),
            batch.offsets.tolist(),
            str(batch.ids.dtype),
            [len(ids) for ids in batch],
        ],
        "dump": list(tok.dump(TEXTS[2])),
        "words": tessera.Tokenizer(HERE / "files/pair", two_stage=True, lowercase=True).encode("The  CAT"),
        "pickle": pickle.loads(pickle.dumps(marked)).encode("<sep>"),
    }


def scoring():
    arrays = {name: np.load(HERE / f"files/{name}.npy") for name in ("hidden", "weights", "bias", "targets")}
    mask = np.array([[1, 1, 1, 1, 1], [0, 1, 1, 1, 1]])
    results = [
        tessera.score(**arrays, shift=True),
        tessera.score(**arrays, shift=True, attention_mask=mask, softcap=3, precision="f32"),
        tessera.score(logits=np.load(HERE / "files/logits.npy"), targets=arrays["targets"], shift=False),
    ]
    return [{**result, "per_token": result.per_token.tolist()} for result in results]


def evaluating():
    model = tessera.Model(HERE / "files/model", precision="f32", threads=1)
    protocols = [
        {},
        {"window": 8},
        {"window": 8, "stride": 4},
        {"last_word": True},
        {"window": 4, "llama_cpp": True},
    ]
    results = [model.evaluate(TEXTS[::2], **protocol) for protocol in protocols]
    return {
        "evaluate": [[result.tokens, result.perplexity, result.accuracy] for result in results],
        "per_document": [document.bits_per_byte for document in results[0].per_document],
        "loglikelihood": model.loglikelihood([("the cat", " sat"), ("the c", "at"), ("", "and")]),
    }


print(json.dumps({"tokenizing": tokenizing(), "scoring": scoring(), "evaluating": evaluating()}))
