"""`eval` with a live or a saved baseline, against NumPy in float64."""

import json
import shutil
from pathlib import Path

import families
import numpy as np
import pytest
from gguf_models import gguf_bytes, metadata_of, tensors_of
from sharded import shards
from support import refused, tessera, warnings
from tiny_model import TinyModel, evaluate, figures_of, id_lines, log_softmax, write_safetensors
from two_models import check_no_difference, check_summary, plain_kl, within_bound

LETTERS = "abcdefghijklmnopqrstuvwxĠ"  # the last is a space
SPECIAL = {"<s>": 25, "<chat>": 26}
SIZE, WINDOW = 27, 8
TEXTS = ["the cat sat on the mat and then it ran off", "a", "bad dogs bark all night long"]
QUESTIONS = [
    {"context": "the cat", "choices": ["sat", "ran off", "is"], "label": 1},
    {"context": "", "choices": ["no", "dog"], "label": 0},
]


def ids_of(text):
    return [LETTERS.index(letter) for letter in text.replace(" ", "Ġ")]


def write_tokenizer(folder, bos="<s>", letters=LETTERS, adds_bos=False, **fields):
    template = [{"SpecialToken": {"id": bos, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    processor = {
        "single": template,
        "special_tokens": {bos: {"id": bos, "ids": [SPECIAL[bos]], "tokens": [bos]}},
    }
    tokenizer = {
        "model": {"type": "BPE", "vocab": {letter: i for i, letter in enumerate(letters)}, "merges": []},
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "added_tokens": [{"id": i, "content": text, "special": True} for text, i in SPECIAL.items()],
        "post_processor": {"type": "TemplateProcessing", **processor} if adds_bos else None,
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer | fields))
    (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": bos}))


def make_model(folder, seed, bos="<s>", **fields):
    model = TinyModel(folder, seed=seed, **({"vocab_size": SIZE, "n_positions": WINDOW} | fields))
    write_tokenizer(folder, bos)
    model.bos = SPECIAL[bos]
    return model


@pytest.fixture
def model(tmp_path):
    return make_model(tmp_path / "model", 1)


@pytest.fixture
def baseline(tmp_path):
    """Of another width."""
    return make_model(tmp_path / "baseline", 2, n_embd=36, dtype="BF16")


def unit(models, ids, scored, size=None):
    """None stands for BOS."""
    sides = [m.log_probabilities([m.bos if i is None else i for i in ids[:-1]]) for m in models]
    return *(log_softmax(side[len(side) - scored :, :size]) for side in sides), np.array(ids[-scored:])


def rolling(text):
    ids = [None, *ids_of(text)]
    for done in range(0, len(ids) - 1, WINDOW):
        end = min(done + WINDOW, len(ids) - 1)
        yield ids[max(0, end - WINDOW) : end + 1], end - done


def strided(text):
    ids = ids_of(text)
    return [(ids[i : i + WINDOW], len(ids[i + 1 : i + WINDOW])) for i in range(0, len(ids) - 1, WINDOW)]


def halves(text):
    ids = ids_of(text)
    return [(ids[i : i + WINDOW], WINDOW // 2 - 1) for i in range(0, len(ids) - WINDOW + 1, WINDOW)]


def continued(context, continuation):
    return [(((ids_of(context) or [None]) + ids_of(continuation))[-WINDOW - 1 :], len(continuation))]


def last_word(text):
    start = max(text.rfind(" "), 0)
    return continued(text[:start], text[start:])


DOCUMENTS = [{"text": text} for text in TEXTS]
# The options, the records, and the sequences that count of each.
PROTOCOLS = {
    "rolling": ([], DOCUMENTS, [[*rolling(text)] for text in TEXTS]),
    "strided": (["--stride", WINDOW], DOCUMENTS, [*map(strided, TEXTS)]),
    "llama.cpp": (["--llama-cpp"], DOCUMENTS, [*map(halves, TEXTS)]),
    "last word": (["--last-word"], DOCUMENTS, [*map(last_word, TEXTS)]),
    "choices": ([], QUESTIONS, [continued(q["context"], " " + q["choices"][q["label"]]) for q in QUESTIONS]),
}


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture
def text(tmp_path):
    return write_records(tmp_path / "text.jsonl", DOCUMENTS)


def save(folder, *options, **settings):
    path = folder.with_name("saved.baseline")
    tessera("eval", "--model", folder, "--save-baseline", path, *options, **settings)
    return path


def summary_of(model, baseline, *options, **settings):
    summary = json.loads(
        tessera("eval", "--model", model, "--baseline", baseline, "--json", *options, **settings)
    )
    assert (summary["model"], summary["baseline"]) == (str(model), str(baseline))
    return figures_of(summary)


def error_of(model, baseline, *options, **settings):
    return refused("eval", "--model", model.folder, "--baseline", baseline, *options, **settings)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_protocol_live_saved_and_in_shards(tmp_path, model, baseline, protocol):
    options, records, sequences = PROTOCOLS[protocol]
    options = [*options, write_records(tmp_path / "records.jsonl", records)]
    documents = [[unit((model, baseline), *sequence) for sequence in document] for document in sequences]
    live = evaluate(model, "--baseline", baseline.folder, *options)
    check_summary(live.summary, [one for units in documents for one in units])
    for row, units in zip(live.documents, documents, strict=True):
        if units:
            check_summary(row, units)
    in_f32 = evaluate(model, "--baseline", baseline.folder, "--precision", "f32", *options).summary
    for side, prefix in (model, ""), (baseline, "baseline_"):
        alone = evaluate(side, "--precision", "f32", *options).summary
        for name in {"mean_nll", "accuracy", "greedy_accuracy", "choice_accuracy", "choice_accuracy_norm"} & {
            *alone
        }:
            assert in_f32[prefix + name] == alone[name]

    saved = save(baseline.folder, *options)
    for source in baseline.folder, saved:
        words = ["--model", model.folder, "--baseline", source, *options]
        merged = json.loads(tessera("merge", "--json", *shards("eval", 3, tmp_path / "parts", *words)))
        assert figures_of(merged) == live.summary
    shutil.rmtree(baseline.folder)
    assert evaluate(model, "--baseline", saved, *options) == live
    check_no_difference(summary_of(model.folder, model.folder, *options))


def test_debug_rows_of_one_run_and_of_shards(tmp_path, model, baseline, text):
    options = ["--baseline", baseline.folder, text, "--top-k", 2]
    rows = evaluate(model, *options).rows
    units = [unit((model, baseline), *sequence) for one in TEXTS for sequence in rolling(one)]
    ours, theirs, targets = (np.concatenate(arrays) for arrays in zip(*units, strict=True))
    assert [row["kl"] for row in rows] == within_bound(plain_kl(ours, theirs))
    losses = -theirs[np.arange(len(targets)), targets]
    assert [row["baseline_nll"] for row in rows] == pytest.approx(losses, abs=2e-5)
    assert [[guess["id"] for guess in row["baseline_top"]] for row in rows] == (-theirs).argsort(1)[
        :, :2
    ].tolist()

    debug = ["--debug-file", tmp_path / "merged.jsonl"]
    tessera(
        "merge", *shards("eval", 2, tmp_path / "parts", "--model", model.folder, *options, *debug), *debug
    )
    assert [*map(json.loads, debug[1].read_text().splitlines())] == rows


def test_several_batches_from_a_pipe(tmp_path):
    model, baseline = (TinyModel(tmp_path / f"model{seed}", seed=seed) for seed in (1, 2))
    ids = np.random.default_rng(0).integers(97, size=(300, 16)).tolist()
    options, pipe = ["--ids", "--stride", 16], {"stdin": id_lines(ids)}
    live = summary_of(model.folder, baseline.folder, *options, **pipe)
    check_summary(live, [unit((model, baseline), document, 15) for document in ids])
    saved = save(baseline.folder, *options, **pipe)
    assert summary_of(model.folder, saved, *options, "-j", 1, **pipe) == live
    # Beside the head and a few bytes for each entry and window, there is only a hidden state for each token.
    assert 0 < saved.stat().st_size - 4 * 24 * (300 * 15 + 97) < 200 + 4 * 97 + 24 * 300
    assert "other text" in error_of(model, saved, *options, stdin=id_lines(ids[:-1]))


def test_the_baselines_own_accuracies(model, baseline):
    """Its first guess for each letter, which is seldom the model's."""
    letters = LETTERS.replace("Ġ", "")
    guesses = {c: baseline.log_probabilities(ids_of(c))[0].argmax() for c in letters}
    guesses = {c: letters[guess] for c, guess in guesses.items() if guess < len(letters)}
    pairs = [{"context": c, "continuation": guess} for c, guess in guesses.items()]
    questions = [{"context": c, "choices": [*letters], "label": letters.index(g)} for c, g in guesses.items()]
    for records, names in (
        (pairs, ["greedy_accuracy"]),
        (questions, ["choice_accuracy", "choice_accuracy_norm"]),
    ):
        path = write_records(model.folder / "records.jsonl", records)
        summary = summary_of(
            model.folder, baseline.folder, path, "--allow-split-join", "--choice-delimiter", ""
        )
        for name in "accuracy", *names:
            assert summary[name] < summary[f"baseline_{name}"] == 1


def test_the_standard_error_holds_for_one_document_of_two_windows(tmp_path):
    """Each document is a sample, so the spread of their means is what a document's own error should say."""
    model, baseline = (TinyModel(tmp_path / f"model{seed}", seed=seed, n_positions=64) for seed in (1, 2))
    ids = np.random.default_rng(0).integers(97, size=(60, 70)).tolist()
    rows = evaluate(model, "--baseline", baseline.folder, "--ids", stdin=id_lines(ids)).documents
    for name in "delta_nll", "kl":
        spread = np.std([row[name] for row in rows], ddof=1)
        ratios = [row[f"{name}_stderr"] / spread for row in rows]
        assert min(ratios) > 1 / 3 and 1 / 2 < np.median(ratios) < 2


def test_models_with_different_bos_tokens_must_be_given_the_same(tmp_path, model, text):
    baseline = make_model(tmp_path / "chat", 2, "<chat>")
    for source in baseline.folder, save(baseline.folder, text):
        assert "--bos-id 26" in error_of(model, source, text)
    live = summary_of(model.folder, baseline.folder, text, "--bos-id", 26)
    model.bos = baseline.bos
    check_summary(live, [unit((model, baseline), *sequence) for one in TEXTS for sequence in rolling(one)])
    assert summary_of(model.folder, save(baseline.folder, text), text, "--bos-id", 26) == live


@pytest.mark.parametrize("protocol", ["rolling", "llama-cpp"])
def test_a_baseline_of_version_1_is_used_with_its_own_windows(tmp_path, model, protocol):
    """Release 0.2.0 saved these two files from this model and text."""
    write_tokenizer(model.folder, letters=LETTERS.replace("x", "Ċ"), adds_bos=True)
    (tmp_path / "a.txt").write_text("the cat sat on\n")
    options = [tmp_path / "a.txt", *["--llama-cpp"] * (protocol != "rolling")]
    old = Path(__file__).with_name("baselines") / f"version-1-{protocol}.baseline"
    again = tmp_path / "again.baseline"
    summary = summary_of(model.folder, old, *options, "--save-baseline", again)
    ids = [None, *ids_of("the cat sat onx")]
    sequences = rolling("the cat sat onx") if protocol == "rolling" else [(ids[:8], 3), ([None, *ids[9:]], 3)]
    check_summary(summary, [unit((model, model), *sequence) for sequence in sequences])
    check_no_difference(summary_of(model.folder, again, *options))


def test_a_limit_takes_the_start_of_a_saved_baseline(model, baseline, text):
    summary = summary_of(model.folder, save(baseline.folder, text), text, "--limit", 2)
    check_summary(
        summary, [unit((model, baseline), *sequence) for one in TEXTS[:2] for sequence in rolling(one)]
    )


def test_heads_that_are_padded_differently(tmp_path, model, text):
    padded = make_model(tmp_path / "padded", 1, vocab_size=40)
    table = np.vstack([model.weights["wte.weight"], 3 * padded.weights["wte.weight"][SIZE:]])
    write_safetensors(padded.folder / "model.safetensors", model.weights | {"wte.weight": table})
    check_no_difference(summary_of(model.folder, padded.folder, text))
    check_no_difference(summary_of(padded.folder, save(model.folder, text), text))

    other = make_model(tmp_path / "other", 3, vocab_size=32)
    wider = make_model(tmp_path / "wider", 4, vocab_size=64)
    units = [unit((other, wider), *sequence, SIZE) for one in TEXTS for sequence in rolling(one)]
    check_summary(summary_of(other.folder, wider.folder, text), units)


def test_tokens_that_only_one_model_has(tmp_path, model, text):
    smaller = make_model(tmp_path / "smaller", 2, vocab_size=26)
    assert "the first 26 alone" in warnings(
        "eval", "--model", model.folder, "--baseline", smaller.folder, text
    )
    assert "needs the id 26" in error_of(model, smaller.folder, "--ids", stdin=b"1 26 2\n")
    assert "needs the id 26" in error_of(model, smaller.folder, text, "--bos-id", 26)


def test_a_saved_baseline_keeps_its_soft_cap_and_its_quantized_head(tmp_path):
    config = families.config_of("gemma3_text/logit-cap")
    metadata = {**metadata_of(config), "tokenizer.ggml.bos_token_id": 0}
    gguf = tmp_path / "capped.gguf"
    gguf.write_bytes(
        gguf_bytes(metadata, tensors_of(config, families.weights_of("gemma3_text/logit-cap")), "Q8_0")
    )
    model = TinyModel(tmp_path / "model")
    options, pipe = ["--ids", "--window", 16], {"stdin": id_lines([range(1, 60)])}
    alone = json.loads(tessera("eval", "--model", gguf, "--json", "--precision", "f32", *options, **pipe))
    live = summary_of(model.folder, gguf, *options, **pipe)
    in_f32 = summary_of(model.folder, gguf, "--precision", "f32", *options, **pipe)
    assert in_f32["baseline_mean_nll"] == alone["mean_nll"]
    assert summary_of(model.folder, save(gguf, *options, **pipe), *options, **pipe) == live


@pytest.mark.parametrize(
    ("change", "live", "saved"),
    [
        (
            {"letters": "ba" + LETTERS[2:]},
            "another tokenizer, whose token 0",
            "another tokenizer, whose token 0",
        ),
        ({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True}}, "other ids", "ids differ"),
        ({"adds_bos": True}, "puts BOS before", "puts BOS before"),
    ],
)
def test_another_tokenizer_is_refused(model, baseline, text, change, live, saved):
    write_tokenizer(baseline.folder, **change)
    options = ["--llama-cpp", text]
    assert live in error_of(model, baseline.folder, *options)
    assert saved in error_of(model, save(baseline.folder, *options), *options)
    if "letters" not in change:
        assert summary_of(model.folder, baseline.folder, *options, "-t", model.folder)["kl"] > 0


def test_another_tokenizer_is_refused_on_conversations_too(tmp_path, model, baseline):
    template = tmp_path / "chat.jinja"
    template.write_text(
        "{% for m in messages %}<chat>{% generation %}{{ m.content }}{% endgeneration %}{% endfor %}"
    )
    messages = [{"role": "user", "content": "cat"}, {"role": "assistant", "content": "dog"}]
    options = [write_records(tmp_path / "chat.jsonl", [{"messages": messages}]), "--chat-template", template]
    assert summary_of(model.folder, baseline.folder, *options)["tokens"] == 6
    write_tokenizer(baseline.folder, pre_tokenizer={"type": "ByteLevel", "add_prefix_space": True})
    assert "other ids" in error_of(model, baseline.folder, *options)


def test_naming_a_tokenizer_does_not_hide_that_the_baseline_has_another(model, baseline, text):
    words = ["eval", "--model", model.folder, "--baseline", baseline.folder, "-t", model.folder, text]
    write_tokenizer(baseline.folder, letters="ba" + LETTERS[2:])
    assert f"{baseline.folder}: the vocabularies" in refused(*words)
    alone = ["eval", "--model", model.folder, "-t", baseline.folder, text]
    assert f"{model.folder}: the vocabularies" in refused(*alone)
    (baseline.folder / "tokenizer.json").write_text("{")
    assert "kl" in json.loads(tessera(*words, "--json"))


@pytest.mark.parametrize(
    "option",
    [
        "--window 4",
        "--stride 8",
        "--last-word",
        "--llama-cpp",
        "--bos-id 3",
        "--precision bf16",
        "--choice-delimiter a",
    ],
)
def test_another_protocol_is_refused_by_name(model, baseline, text, option):
    name = option.split()[0]
    assert name in error_of(model, save(baseline.folder, text), text, *option.split())
    assert name in error_of(model, save(baseline.folder, text, *option.split()), text)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ([*TEXTS[:2], TEXTS[2].replace("all", "one")], "ids differ in document 2"),
        (TEXTS[:2], "goes on"),
        ([*TEXTS, "more"], "ends before document 3"),
    ],
)
def test_other_text_is_refused(model, baseline, text, texts, cause):
    saved = save(baseline.folder, text)
    write_records(text, [{"text": one} for one in texts])
    for shard in [], ["--shard", "0/2", "-o", text.with_name("part")]:
        error = error_of(model, saved, text, *shard)
        assert f"{saved}: saved for other text" in error and cause in error


def test_a_damaged_file_is_refused(model, baseline, text):
    saved = save(baseline.folder, text)
    whole = saved.read_bytes()
    first_sequence = 128 + SIZE * (36 * 2 + 4)

    def error(content):
        saved.write_bytes(content)
        return error_of(model, saved, text)

    def flipped(place):
        return whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]

    for place in [
        *range(16, 128, 4),
        200,
        *range(first_sequence - 8, first_sequence + 32, 8),
        len(whole) - 9,
    ]:
        assert f"{saved}: the saved baseline is damaged" in error(flipped(place))
    for size in 8, 100, first_sequence, len(whole) - 1:
        assert "truncated" in error(whole[:size])
    assert "format version 258" in error(flipped(9))
    assert "neither a saved baseline nor" in error(flipped(0))


def test_what_cannot_be_done_is_refused(tmp_path, model, baseline, text):
    saving = ["eval", "--model", model.folder, text, "--save-baseline"]
    assert "without shards" in refused(
        *saving, tmp_path / "x", "--shard", "0/2", "-o", tmp_path / "y", code=2
    )
    assert "stream" in refused(*saving, "-", code=2)
    saved = save(baseline.folder, text)
    for path in saved, baseline.folder / "model.safetensors", baseline.folder / "tokenizer.json":
        source = saved if path == saved else baseline.folder
        assert "also an input" in refused(*saving, path, "--baseline", source, code=2)

    short = make_model(tmp_path / "short", 3, n_positions=4)
    assert "give --window 4" in error_of(model, short.folder, text, code=2)
    write_safetensors(
        baseline.folder / "model.safetensors", baseline.weights | {"ln_f.bias": np.full(36, np.nan)}
    )
    assert f"{baseline.folder}: gives NaN" in error_of(model, baseline.folder, text)
    for shard, source in enumerate([model.folder, saved]):
        words = ["--baseline", source, text, "--shard", f"{shard}/2", "-o", tmp_path / f"part{shard}"]
        tessera("eval", "--model", model.folder, *words)
    assert "other inputs" in refused("merge", tmp_path / "part0", tmp_path / "part1")
