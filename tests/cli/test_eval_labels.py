"""`eval` on documents with labels, against NumPy in float64."""

import csv
import json
import math

import numpy as np
import pytest
from sharded import shards
from support import refused, seeds, tessera
from tiny_model import TinyModel, evaluate
from two_models import check_summary

WINDOW = 8
IDS = [5, 9, 2, 40, 41, 7, 42, 3]
TRAINED = [0, 0, 0, 1, 1, 0, 1, 0]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return TinyModel(tmp_path_factory.mktemp("model"), n_positions=WINDOW)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def labelled(ids, trained):
    return {"input_ids": ids, "labels": [i if mark else -100 for i, mark in zip(ids, trained, strict=True)]}


def plain_losses(model, ids, trained):
    """The first token takes the place of BOS."""
    losses = model.rolling_losses(ids[1:], WINDOW, begin=ids[0]) if ids else []
    return [loss for loss, mark in zip(losses, trained[1:], strict=True) if mark]


def close(expected):
    return pytest.approx(expected, abs=2e-3)


def random_documents(seed):
    random = np.random.default_rng(seed)
    lengths = [1, 2, WINDOW, WINDOW + 1, WINDOW + 2, 2 * WINDOW + 1, 5 * WINDOW + 3]
    share = random.choice([0.15, 0.5, 0.9])
    return [(random.integers(97, size=n).tolist(), (random.random(n) < share).tolist()) for n in lengths]


ROWS = {
    "labels": labelled(IDS, TRAINED),
    "shifted labels": {"input_ids": IDS, "labels": [*labelled(IDS, TRAINED)["labels"][1:], -100]},
    "completion_mask": {"input_ids": IDS, "completion_mask": TRAINED},
    "two masks": {"input_ids": IDS, "assistant_masks": [1, 1, *TRAINED[2:]], "loss_mask": [0, 0, *[1] * 6]},
    "right padding": {
        "input_ids": [*IDS, 0, 0],
        "loss_mask": [*TRAINED, 1, 1],
        "attention_mask": [1] * 8 + [0, 0],
    },
    "left padding": labelled([0, 0, *IDS], [0, 0, *TRAINED]) | {"attention_mask": [0, 0] + [1] * 8},
}


@pytest.mark.parametrize("name", ROWS)
def test_only_trained_tokens_are_scored_and_no_bos_is_added(model, name):
    result = evaluate(model, "--ids", stdin=lines(ROWS[name]))
    assert result.losses == close(-model.log_probabilities(IDS)[[2, 3, 5], [40, 41, 42]])
    assert [(row["id"], row["trained"], row["nll"] is not None) for row in result.rows] == [
        (i, mark, mark) for i, mark in zip(IDS, TRAINED, strict=True)
    ]
    assert (result.summary["tokens"], result.documents[0]["truncated"]) == (3, False)


@pytest.mark.parametrize("borders", [{"seq_lengths": [8, 3]}, {"position_ids": [*range(8), 0, 1, 2]}])
def test_a_packed_row_is_several_documents(model, borders):
    result = evaluate(model, "--ids", stdin=lines(labelled([*IDS, 1, 2, 3], [*TRAINED, 1, 1, 1]) | borders))
    assert result.losses == close(plain_losses(model, IDS, TRAINED) + model.losses([1, 2, 3], 2))
    assert [document["tokens"] for document in result.documents] == [3, 2]


def test_documents_without_labels_still_get_bos(model):
    padded = {"input_ids": [1, 2, 0], "attention_mask": [1, 1, 0]}
    result = evaluate(model, "--ids", stdin=lines(padded, labelled(IDS, TRAINED), padded))
    plain = model.rolling_losses([1, 2], WINDOW)
    assert result.losses == close(plain + plain_losses(model, IDS, TRAINED) + plain)


@pytest.mark.parametrize("seed", seeds(6))
def test_long_documents_go_in_rolling_windows(model, seed):
    documents = random_documents(seed)
    result = evaluate(model, "--ids", stdin=lines(*(labelled(*document) for document in documents)))
    assert result.losses == close([loss for document in documents for loss in plain_losses(model, *document)])
    assert [row["truncated"] for row in result.documents] == [len(ids) > WINDOW + 1 for ids, _ in documents]
    assert [(row["id"], row["trained"], row["nll"] is not None) for row in result.rows] == [
        (ids[i], trained[i], trained[i] and i != 0) for ids, trained in documents for i in range(len(ids))
    ]


@pytest.mark.parametrize("options", [["--stride", 3], ["--stride", WINDOW], ["--llama-cpp"]], ids=str)
def test_other_windows_score_the_trained_among_their_tokens(model, options):
    documents = random_documents(1)
    every = evaluate(model, "--ids", *options, stdin=lines(*({"input_ids": ids} for ids, _ in documents)))
    some = evaluate(model, "--ids", *options, stdin=lines(*(labelled(*document) for document in documents)))
    marks = [mark for _, trained in documents for mark in trained]
    assert some.losses and [(row["id"], row["nll"]) for row in some.rows] == [
        (row["id"], row["nll"] if mark else None) for row, mark in zip(every.rows, marks, strict=True)
    ]


def test_bytes_are_those_of_the_scored_tokens(tmp_path):
    model = TinyModel(tmp_path, vocab_size=50304, n_embd=8)
    row = labelled([464, 3290, 3332, 257, 3797], [1, 0, 1, 0, 1])  # "The dog sat a cat"
    summary = evaluate(model, "--ids", "-t", "gpt2", stdin=lines(row)).summary
    assert summary["bits_per_byte"] == pytest.approx(summary["sum_nll"] / math.log(2) / len(" sat cat"))


def test_labels_that_are_no_mask_are_refused(model):
    row = {"input_ids": [1, 2, 3], "labels": [-100, 77, -100]}
    assert "labels" in refused("eval", "--model", model.folder, "--ids", stdin=lines(row))


def test_baselines_and_shards(tmp_path, model):
    other = TinyModel(tmp_path / "other", seed=1, n_positions=WINDOW, bos_token_id=5)
    documents = [(IDS, TRAINED), (IDS[:3], [0, 0, 0]), (IDS[::-1], [1, 1, 0, 0, 1, 0, 1, 1])]
    rows, saved = tmp_path / "rows.jsonl", tmp_path / "other.baseline"
    rows.write_bytes(lines(*(labelled(*document) for document in documents)))
    tessera("eval", "--model", other.folder, "--ids", rows, "--save-baseline", saved)

    def unit(ids, trained):
        before = np.flatnonzero(trained[1:])
        return (
            model.log_probabilities(ids)[before],
            other.log_probabilities(ids)[before],
            np.array(ids)[before + 1],
        )

    debug = ["--debug-file", tmp_path / "debug.tsv"]
    for baseline in other.folder, saved:
        options = ["--model", model.folder, "--baseline", baseline, "--ids", rows, *debug]
        summary, shown = tessera("eval", *options, "--json"), debug[1].read_text()
        check_summary(json.loads(summary), [unit(*document) for document in documents])
        marks = [row["trained"] == "true" for row in csv.DictReader(shown.splitlines(), delimiter="\t")]
        assert marks == [mark for _, trained in documents for mark in trained]
        debug[1].unlink()
        assert tessera("merge", *shards("eval", 3, tmp_path / "parts", *options), "--json", *debug) == summary
        assert debug[1].read_text() == shown

    # The same ids, with as many trained and the same last one.
    documents[0] = (IDS, [0, 0, 1, 0, 1, 0, 1, 0])
    rows.write_bytes(lines(*(labelled(*document) for document in documents)))
    assert "saved for other text" in refused("eval", *options)
