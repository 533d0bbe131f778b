"""A small random GPT-2 checkpoint, and the forward pass in plain NumPy float64 to check `eval` against."""

import json
import math
from dataclasses import dataclass

import numpy as np
from support import tessera

ACTIVATIONS = {
    "gelu_new": lambda x: 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "gelu": lambda x: 0.5 * x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "relu": lambda x: np.maximum(x, 0),
    "silu": lambda x: x / (1 + np.exp(-x)),
}


def stored(array, dtype):
    """The bytes of `array` in a safetensors type, and the values that they stand for."""
    if dtype == "BF16":
        bits = array.astype("<f4").view("<u4") >> 16
        return bits.astype("<u2").tobytes(), (bits << 16).view("<f4").astype(np.float64)
    narrow = array.astype({"F32": "<f4", "F16": "<f2", "I8": "i1"}[dtype])
    return narrow.tobytes(), narrow.astype(np.float64)


def write_safetensors(path, tensors, dtype="F32"):
    header, body = {}, b""
    for name, array in tensors.items():
        is_bytes = array.dtype == np.uint8
        data = array.tobytes() if is_bytes else stored(array, dtype)[0]
        header[name] = {
            "dtype": "U8" if is_bytes else dtype,
            "shape": array.shape,
            "data_offsets": [len(body), len(body) + len(data)],
        }
        body += data
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + body)


def log_softmax(logits):
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


class TinyModel:
    """Writes the checkpoint to `folder`. Keyword arguments are fields of config.json."""

    def __init__(self, folder, dtype="F32", prefix="", shards=1, seed=0, **fields):
        defaults = {"vocab_size": 97, "n_positions": 16, "n_embd": 24, "n_head": 2, "n_layer": 2}
        self.config = {"model_type": "gpt2", "bos_token_id": 0, **defaults, **fields}
        self.folder = folder
        self.weights = {name: stored(array, dtype)[1] for name, array in self.random_weights(seed).items()}
        folder.mkdir(exist_ok=True)
        (folder / "config.json").write_text(json.dumps(self.config))
        named = {("" if "lm_head" in name else prefix) + name: array for name, array in self.weights.items()}
        if shards == 1:
            write_safetensors(folder / "model.safetensors", named, dtype)
            return
        files = {
            name: f"model-{i % shards + 1:05}-of-{shards:05}.safetensors" for i, name in enumerate(named)
        }
        for file in set(files.values()):
            write_safetensors(
                folder / file, {name: named[name] for name in named if files[name] == file}, dtype
            )
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))

    def random_weights(self, seed):
        random = np.random.default_rng(seed)
        width, vocabulary = self.config["n_embd"], self.config["vocab_size"]
        inner = self.config.get("n_inner") or 4 * width
        weights = {
            "wte.weight": random.normal(0, 0.4, (vocabulary, width)),
            "wpe.weight": random.normal(0, 0.4, (self.config["n_positions"], width)),
        }
        norms, products = ["ln_f"], {}
        for layer in range(self.config["n_layer"]):
            norms += [f"h.{layer}.ln_1", f"h.{layer}.ln_2"]
            products[f"h.{layer}.attn.c_attn"] = (width, 3 * width)
            products[f"h.{layer}.attn.c_proj"] = (width, width)
            products[f"h.{layer}.mlp.c_fc"] = (width, inner)
            products[f"h.{layer}.mlp.c_proj"] = (inner, width)
        for name in norms:
            weights[name + ".weight"] = random.normal(1, 0.2, width)
            weights[name + ".bias"] = random.normal(0, 0.2, width)
        for name, shape in products.items():
            weights[name + ".weight"] = random.normal(0, 1.5 / math.sqrt(shape[0]), shape)
            weights[name + ".bias"] = random.normal(0, 0.2, shape[1])
        if not self.config.get("tie_word_embeddings", True):
            weights["lm_head.weight"] = random.normal(0, 0.4, (vocabulary, width))
        return weights

    def norm(self, x, name):
        variance = x.var(axis=-1, keepdims=True) + self.config.get("layer_norm_epsilon", 1e-5)
        normal = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(variance)
        return normal * self.weights[name + ".weight"] + self.weights[name + ".bias"]

    def linear(self, x, name):
        return x @ self.weights[name + ".weight"] + self.weights[name + ".bias"]

    def attention(self, x, layer):
        count, heads = len(x), self.config["n_head"]
        mixed = self.linear(x, f"h.{layer}.attn.c_attn")
        queries, keys, values = mixed.reshape(count, 3, heads, -1).transpose(1, 2, 0, 3)
        scores = queries @ keys.transpose(0, 2, 1)
        if self.config.get("scale_attn_weights", True):
            scores /= math.sqrt(queries.shape[-1])
        if self.config.get("scale_attn_by_inverse_layer_idx", False):
            scores /= layer + 1
        weights = np.exp(log_softmax(np.where(np.tri(count, dtype=bool), scores, -np.inf)))
        return self.linear((weights @ values).transpose(1, 0, 2).reshape(count, -1), f"h.{layer}.attn.c_proj")

    def log_probabilities(self, ids):
        """[len(ids), vocabulary]: what follows each id."""
        activation = ACTIVATIONS[self.config.get("activation_function", "gelu_new")]
        x = self.weights["wte.weight"][ids] + self.weights["wpe.weight"][: len(ids)]
        for layer in range(self.config["n_layer"]):
            x = x + self.attention(self.norm(x, f"h.{layer}.ln_1"), layer)
            inner = activation(self.linear(self.norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp.c_fc"))
            x = x + self.linear(inner, f"h.{layer}.mlp.c_proj")
        return log_softmax(
            self.norm(x, "ln_f") @ self.weights.get("lm_head.weight", self.weights["wte.weight"]).T
        )

    def losses(self, ids, scored):
        """The losses of the last `scored` ids, each given all those before it."""
        if scored == 0:
            return []
        return list(-self.log_probabilities(ids[:-1])[np.arange(-scored, 0), ids[-scored:]])

    def rolling_losses(self, ids, window, begin=0):
        ids, losses = [begin, *ids], []
        while len(losses) < len(ids) - 1:
            end = min(len(losses) + window, len(ids) - 1)
            losses += self.losses(ids[max(0, end - window) : end + 1], end - len(losses))
        return losses

    def strided_losses(self, ids, window, stride):
        losses, reached = [], 0
        for start in range(0, len(ids), stride):
            end = min(start + window, len(ids))
            losses += self.losses(ids[start:end], end - max(reached, start + 1))
            reached = end
            if end == len(ids):
                break
        return losses


@dataclass
class Evaluation:
    summary: dict
    documents: list
    rows: list

    @property
    def losses(self):
        return [row["nll"] for row in self.rows if row["nll"] is not None]


def figures_of(summary):
    of_the_files = ("model", "model_bytes", "bits_per_weight", "baseline")
    return {name: value for name, value in summary.items() if name not in of_the_files}


def evaluate(model, *options, **settings):
    """Runs `eval`, and reads all three of its outputs, less the models' names and the documents' places."""
    documents, rows = model.folder / "documents.jsonl", model.folder / "rows.jsonl"
    outputs = ["--json", "--per-document", documents, "--debug-file", rows]
    summary = json.loads(tessera("eval", "--model", model.folder, *outputs, *options, **settings))
    documents, rows = ([*map(json.loads, path.read_bytes().splitlines())] for path in (documents, rows))
    scores = [{key: row[key] for key in row if key not in ("path", "line")} for row in documents]
    return Evaluation(figures_of(summary), scores, rows)


def id_lines(documents):
    return "".join(" ".join(map(str, ids)) + "\n" for ids in documents).encode()


def losses_of(model_path, documents, *options, **settings):
    """The loss of each scored token of these lists of ids."""
    rows = model_path.with_name(model_path.name + ".rows.jsonl")
    options = ["--model", model_path, "--ids", "--debug-file", rows, *options]
    tessera("eval", *options, stdin=id_lines(documents), **settings)
    return Evaluation({}, [], [*map(json.loads, rows.read_bytes().splitlines())]).losses
