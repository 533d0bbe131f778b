"""The masks and the packed rows of a batch file, against NumPy in float64."""

import json

import numpy as np
import pytest
from arrays import plain_nll, save_safetensors
from sharded import shards
from support import refused, tessera

RANDOM = np.random.default_rng(4)
LOGITS = RANDOM.normal(size=(2, 7, 11)).astype("f4")
IDS = RANDOM.integers(11, size=(2, 7))
MASK = np.array([[0, 0, 1, 1, 0, 1, 1], [1, 0, 0, 0, 1, 1, 0]])
NEXT = plain_nll(LOGITS[:, :-1].astype("f8"), IDS[:, 1:])  # the loss of each token but the first


@pytest.fixture
def batch(tmp_path):
    return lambda **arrays: save_safetensors(tmp_path / "batch.safetensors", logits=LOGITS, **arrays)


def check(path, option, counts):
    summary = json.loads(tessera("score", path, option, "--json"))
    assert (summary["tokens"], summary["sum_nll"]) == (
        counts.sum(),
        pytest.approx((NEXT * counts).sum(), abs=1e-4),
    )


@pytest.mark.parametrize("name", ["loss_mask", "completion_mask", "assistant_masks"])
@pytest.mark.parametrize("kind", [bool, "i8", "f4"])
def test_a_mask_says_which_targets_count(batch, name, kind):
    for targets in {"labels": IDS}, {"input_ids": IDS}, {"labels": IDS, "input_ids": IDS}:
        check(batch(**targets, **{name: MASK.astype(kind)}), "--shift", MASK[:, 1:])


def test_several_masks_all_apply(batch):
    attention = np.array([[1] * 6 + [0], [0] + [1] * 6])
    path = batch(labels=IDS, loss_mask=MASK, assistant_masks=MASK[::-1] | 1 - MASK, attention_mask=attention)
    check(path, "--shift", (MASK & MASK[::-1] & attention)[:, 1:] & attention[:, :-1])


def test_targets_that_are_shifted_already(batch):
    """A loss_mask goes with the targets, and TRL's masks with the ids."""
    shifted = np.c_[IDS[:, 1:], [-100, -100]]
    for mask in {"loss_mask": np.roll(MASK, -1, 1)}, {"completion_mask": MASK}:
        path = batch(input_ids=IDS, labels=shifted, **mask)
        check(path, "--no-shift", MASK[:, 1:])
        assert "--no-shift" in refused("score", path, "--shift", code=2)


def test_one_sequence_that_is_not_shifted_needs_to_be_told(tmp_path):
    path = save_safetensors(tmp_path / "one.safetensors", logits=LOGITS[0], labels=IDS[0], input_ids=IDS[0])
    assert "--shift" in refused("score", path, code=2)
    check(path, "--shift", np.array([[1] * 6, [0] * 6]))


PACKED = {
    "seq_lengths": {"seq_lengths": [[3, 2, 2], [6, 0, 0]]},
    "position_ids": {"position_ids": [[0, 1, 2, 0, 1, 0, 1], [0, 0, 1, 2, 3, 4, 5]]},
    "attention_mask": {"attention_mask": [[1, 1, 1, 2, 2, 3, 3], [0] + [1] * 6]},
}


@pytest.mark.parametrize("name", PACKED)
def test_a_packed_row_is_several_documents(tmp_path, batch, name):
    path = batch(labels=IDS, **{"attention_mask": [[1] * 7, [0] + [1] * 6], **PACKED[name]})
    counts = np.array([[1, 1, 0, 1, 0, 1], [0, 1, 1, 1, 1, 1]])
    check(path, "--shift", counts)
    rows, losses = tmp_path / "rows.jsonl", tmp_path / "nll.npy"
    for command in (
        ["score", path, "--shift"],
        ["merge", *shards("score", 5, tmp_path / "parts", path, "--shift")],
    ):
        tessera(*command, "--per-document", rows, "--per-token", losses)
        sums = [json.loads(line)["sum_nll"] for line in rows.read_text().splitlines()]
        assert sums == pytest.approx([NEXT[0, :2].sum(), NEXT[0, 3], NEXT[0, 5], NEXT[1, 1:].sum()], abs=1e-4)
        assert np.load(losses)[:, 1:] == pytest.approx(NEXT * counts, abs=1e-4)


def test_one_row_of_positions_may_serve_the_batch(batch):
    check(batch(labels=IDS, position_ids=[range(7)]), "--shift", np.ones((2, 6), int))


@pytest.mark.parametrize(
    "odd",
    [
        {"seq_lengths": [[3, 3], [7, 0]]},
        {"seq_lengths": [7, 3, 4]},
        {"position_ids": IDS[:, 1:]},
        {"loss_mask": MASK / 2},
    ],
    ids=str,
)
def test_a_field_that_does_not_fit_is_refused(batch, odd):
    assert next(iter(odd)) in refused("score", batch(labels=IDS, **odd), "--shift")


def test_a_debug_file_shows_untrained_tokens_and_no_other_models_text(tmp_path, batch):
    debug = tmp_path / "rows.jsonl"
    tessera("score", batch(labels=IDS, completion_mask=MASK), "--shift", "--debug-file", debug)
    rows = [json.loads(line) for line in debug.read_text().splitlines()]
    assert [(row["text"], row["trained"]) for row in rows] == [
        (f"<{i}>", mark) for i, mark in zip(IDS.flat, MASK.flat, strict=True)
    ]
    assert [row["nll"] for row in rows if row["nll"]] == pytest.approx(NEXT[MASK[:, 1:] == 1], abs=1e-4)
