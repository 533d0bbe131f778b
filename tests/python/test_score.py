"""`score`, against NumPy in float64. tools/check/run python_package does the same for PyTorch's tensors."""

import tracemalloc

import numpy as np
import pytest
from package import refusal, tessera
from tiny_model import log_softmax

RANDOM = np.random.default_rng(0)
HIDDEN = RANDOM.normal(0, 1, (3, 21, 40)).astype(np.float32)
WEIGHTS = RANDOM.normal(0, 0.4, (301, 40)).astype(np.float32)
TARGETS = RANDOM.integers(0, 150, (3, 21))
LOGITS = HIDDEN @ WEIGHTS.T


def losses(logits, targets):
    return -np.take_along_axis(log_softmax(logits.astype(np.float64)), targets[..., None], -1)[..., 0]


def close(expected):
    return pytest.approx(expected, abs=2e-3)


def spread(array):
    """The same numbers, with a gap after each on every axis."""
    wider = np.full([2 * size + 1 for size in array.shape], 99, array.dtype)
    view = wider[(slice(1, None, 2),) * array.ndim]
    view[...] = array
    return view


LAYOUTS = {
    "dense": lambda array: array,
    "fortran": np.asfortranarray,
    "spread": spread,
    "cropped": lambda array: np.pad(array, 1)[(slice(1, -1),) * array.ndim],
    "swapped": lambda array: np.ascontiguousarray(np.moveaxis(array, 0, -1)).transpose(
        -1, *range(array.ndim - 1)
    ),
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "read-only": lambda array: np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape),
}


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout(layout, dtype):
    laid = LAYOUTS[layout]
    hidden, weights, logits = (array.astype(dtype) for array in (HIDDEN, WEIGHTS, LOGITS))
    bias, mask = weights[:, 0].copy(), TARGETS % 3 != 0
    common = {"targets": laid(TARGETS), "mask": laid(mask), "shift": False}
    assert tessera.score(logits=laid(logits), **common).per_token == close(losses(logits, TARGETS) * mask)
    expected = losses(hidden.astype(np.float64) @ weights.T + bias, TARGETS) * mask
    for precision in "f32", "i16":
        head = {"weights": laid(weights), "bias": laid(bias), "precision": precision}
        assert tessera.score(hidden=laid(hidden), **head, **common).per_token == close(expected)


def test_broadcast_rows_are_not_copied():
    logits = np.broadcast_to(LOGITS[0, 0], (40, 500, 301))
    targets = np.broadcast_to(TARGETS[0, 0], (40, 500))
    tracemalloc.start()
    result = tessera.score(logits=logits, targets=targets, shift=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < logits.nbytes / 100
    assert (result.tokens, result.mean_nll) == (20_000, close(losses(LOGITS, TARGETS)[0, 0]))


def test_shift_padding_and_the_summary():
    targets, attended = TARGETS.copy(), np.ones_like(TARGETS)
    targets[0, 5], attended[1, :4] = -100, 0
    counts = (targets[:, 1:] != -100) & (attended[:, :-1] == 1)
    expected = losses(LOGITS[:, :-1], TARGETS[:, 1:])[counts]
    result = tessera.score(
        hidden=HIDDEN, weights=WEIGHTS.T, targets=targets, attention_mask=attended, shift=True
    )
    assert result.per_token[:, 1:][counts] == close(expected)
    assert list(result) == ["tokens", "sum_nll", "mean_nll", "stderr", "perplexity", "accuracy", "loss"]
    assert (result.tokens, result["mean_nll"]) == (len(expected), close(expected.mean()))


def test_the_options_of_the_arithmetic():
    logits, targets = LOGITS[0], [-1, *TARGETS[0, 1:]]
    capped = 4 * np.tanh(logits[1:, :200].astype(np.float64) * 0.5 / 4)
    nll = losses(capped, TARGETS[0, 1:])
    loss = 0.9 * nll - 0.1 * log_softmax(capped).mean(-1) + 0.01 * np.log(np.exp(capped).sum(-1)) ** 2
    options = {"vocab_size": 200, "logit_scale": 0.5, "softcap": 4, "z_loss": 0.01, "label_smoothing": 0.1}
    result = tessera.score(
        logits=logits, targets=targets, ignore_index=-1, vocab_tile=64, threads=2, **options
    )
    assert (result.mean_nll, result.loss) == close((nll.mean(), loss.mean()))


def test_no_targets():
    result = tessera.score(logits=np.empty((0, 5), np.float32), targets=[])
    assert result.tokens == 0 and np.isnan(result.mean_nll) and result.per_token.shape == (0,)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shift": None}, "give shift=True if"),
        ({"logits": None}, "needs logits, or else hidden"),
        ({"logits": None, "hidden": HIDDEN}, "add weights"),
        ({"bias": WEIGHTS[:, 0]}, "logits need no weights or bias"),
        ({"logits": LOGITS.astype(int)}, "logits must be f32, f16, bf16 or f64, not i64"),
        ({"logits": LOGITS.astype(complex)}, "logits: holds complex128"),
        ({"logits": "logits.npy"}, "not plain numbers"),
        ({"logits": np.ma.masked_less(LOGITS, 0)}, "masked array"),
        ({"logits": LOGITS[:, 1:]}, "does not match the rows"),
        ({"logits": LOGITS * np.nan}, "logits: row 0 (sequence 0, position 0): the logits hold NaN"),
        ({"targets": TARGETS * 1.0}, "targets: must be integers"),
        ({"targets": TARGETS * 0 - 1}, "give ignore_index=-1"),
        ({"softcap": 0}, "softcap: 0 is out of range"),
        ({"precision": "fp8"}, "precision: 'fp8' is not valid"),
    ],
)
def test_mistakes_are_named(changes, message):
    assert message in refusal(
        tessera.score, **{"logits": LOGITS, "targets": TARGETS, "shift": False, **changes}
    )
