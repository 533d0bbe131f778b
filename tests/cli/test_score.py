"""`score` against float64: the kinds of input that break scorers, then random shapes, types and options."""

import json
import math

import numpy as np
import pytest
from arrays import as_options, exact, log_sum_exp, plain_nll, save_safetensors, stored
from support import cpu_levels, refused, seeds, tessera

INF = math.inf


def close(expected, tolerance=1e-6):
    return pytest.approx(expected, abs=tolerance)


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def json_lines(path):
    return [strict_json(line) for line in path.read_text().splitlines()]


class Scorer:
    def __init__(self, folder, level):
        self.folder = folder
        self.env = {"TESSERA_CPU": level}

    def __call__(self, *options, **arrays):
        """The summary, with the per-token losses as "nll"."""
        losses = self.folder / "nll.npy"
        named = as_options(self.folder, **arrays)
        summary = strict_json(
            tessera("score", *named, *options, "--json", "--per-token", losses, env=self.env)
        )
        return {**summary, "nll": np.load(losses)}

    def both_ways(self, logits, targets, *options, **arrays):
        """From the logits, and from one-hot hidden states whose weights are those logits."""
        logits = np.array(logits, np.float32)
        rows = logits.reshape(-1, logits.shape[-1])
        hidden = np.eye(len(rows), dtype=np.float32).reshape(*logits.shape[:-1], -1)
        weights = np.pad(rows.T, ((0, 0), (0, 9)))  # never square, so that [V,D] is certain
        hidden = np.pad(hidden, [(0, 0)] * (hidden.ndim - 1) + [(0, 9)])
        yield self(*options, logits=logits, targets=targets, **arrays)
        yield self(*options, "--precision", "f32", hidden=hidden, weights=weights, targets=targets, **arrays)


@pytest.fixture(params=cpu_levels())
def score(request, tmp_path):
    return Scorer(tmp_path, request.param)


@pytest.mark.parametrize(
    "logits, target, options, nll",
    [
        pytest.param([1, 1, 1, 1], 3, [], 1.386294, id="uniform"),
        pytest.param([1, 2, 3, 4], 0, [], 3.440190, id="plain"),
        pytest.param([-100.1, -100.2], 0, [], 0.644397, id="far below zero"),
        pytest.param([-60, -61, -62, 0], 0, ["--vocab-size", 3], 0.407606, id="padding would win"),
        *(pytest.param([-2] * 3, t, ["--softcap", 1], 1.098612, id=f"soft cap {t}") for t in range(3)),
    ],
)
def test_one_row(score, logits, target, options, nll):
    for result in score.both_ways([logits], [target], *options):
        assert (result["tokens"], result["mean_nll"], result["stderr"]) == (1, close(nll, 2e-6), None)


def with_infinities(score, logits, target, *options):
    yield score(*options, logits=np.float32([logits]), targets=[target])
    zeros = np.zeros((len(logits), 1), np.float32)
    yield score(*options, hidden=zeros[:1], weights=zeros, bias=np.float32(logits), targets=[target])


@pytest.mark.parametrize("target", [0, 20, 39])
def test_whole_tiles_of_minus_infinity(score, target):
    logits = [5 if i == target else -INF for i in range(40)]
    for result in with_infinities(score, logits, target, "--vocab-tile", 1):
        assert (result["mean_nll"], result["accuracy"]) == (0, 1)


@pytest.mark.parametrize("logits", [[-INF, 1, 2], [-INF] * 3])
def test_impossible_target(score, logits):
    for result in with_infinities(score, logits, 0):
        assert [result[key] for key in ("sum_nll", "mean_nll", "perplexity", "loss")] == ["inf"] * 4
        assert result["nll"].tolist() == [INF]


@pytest.mark.parametrize("form", [np.asfortranarray, lambda a: a.astype(a.dtype.newbyteorder(">"))])
def test_memory_order_and_byte_order(score, form):
    result = score(logits=form(np.float32([[1, 2, 3], [4, 5, 9]])), targets=form(np.int32([2, 2])))
    assert result["nll"] == close([0.407606, 0.024745])


def test_shift_stays_inside_sequences(score):
    for result in score.both_ways([9 * np.eye(3)[[1, 2, 0]]] * 2, [[0, 1, 2]] * 2, "--shift"):
        assert result["tokens"] == 4
        assert result["nll"] == close(np.array([[0, 0.000247, 0.000247]] * 2))


def test_the_mean_is_over_tokens(score, tmp_path):
    logits = [[[0, math.log(math.expm1(loss))]] * 3 for loss in (9, 1)]
    documents = tmp_path / "documents.jsonl"
    for result in score.both_ways(
        logits, [[0, -100, -100], [0] * 3], "--no-shift", "--per-document", documents
    ):
        assert (result["perplexity"], result["stderr"]) == (close(20.0855, 1e-4), close(2))
        rows = [(d["doc"], d["tokens"], d["mean_nll"]) for d in json_lines(documents)]
        assert rows == [(0, 1, close(9)), (1, 3, close(1))]


def test_z_loss_stays_out_of_perplexity(score):
    for result in score.both_ways([[1, 2, 3]], [2], "--z-loss", 1e-4):
        assert (result["mean_nll"], result["loss"]) == (close(0.407606), close(0.408767))
        assert result["perplexity"] == close(math.exp(0.407606))


@pytest.mark.parametrize("vocabulary", [5, 20_000])
def test_label_smoothing_with_rows_masked_by_the_least_number(score, vocabulary):
    least = float(np.finfo(np.float32).min)
    for result in with_infinities(score, [least] * vocabulary, 3, "--label-smoothing", 0.1):
        assert (result["mean_nll"], result["loss"]) == close((math.log(vocabulary),) * 2)
    for result in with_infinities(score, [0] + [least] * (vocabulary - 1), 0, "--label-smoothing", 0.1):
        assert result["loss"] == pytest.approx(-0.1 * least * (vocabulary - 1) / vocabulary)


def test_nothing_counts(score):
    empty = score(logits=np.zeros((0, 5), np.float32), targets=np.zeros(0, int))
    for result in (empty, *score.both_ways([[1, 2], [3, 4]], [-100, -100])):
        assert (result["tokens"], result["sum_nll"]) == (0, 0)
        assert {result[key] for key in ("mean_nll", "stderr", "perplexity", "accuracy", "loss")} == {None}


def test_garbage_in_ignored_rows(score):
    rows = np.float32([[np.nan] * 3, [1, 2, 3], [np.nan, INF, 0]])
    shared = {"targets": [-100, 2, 77], "mask": [1, 1, 0]}
    for result in (score(logits=rows, **shared), score(hidden=rows, weights=np.eye(3), **shared)):
        assert result["nll"] == close([0, 0.407606, 0])


@pytest.mark.parametrize("target", [3, -1])
def test_target_outside_the_vocabulary(score, tmp_path, target):
    arrays = as_options(tmp_path, logits=np.zeros((2, 3)), targets=[0, target])
    assert f"targets.npy: row 1: the target {target} is outside" in refused("score", *arrays, env=score.env)


@pytest.mark.parametrize("kind", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("bad", [np.nan, INF])
def test_nan_in_a_row_that_counts(score, tmp_path, kind, bad):
    for column in (0, 70, 130):
        rows = np.zeros((2, 131))
        rows[1, column] = bad
        for source in (
            {"logits": stored(rows, kind)},
            {"hidden": stored(rows, kind), "weights": np.ones((4, 131))},
        ):
            arrays = as_options(tmp_path, **source, targets=[1, 1])
            assert "row 1: the logits hold NaN" in refused("score", *arrays, env=score.env)


def test_indexes_past_32_bits(score, tmp_path):
    rows, vocabulary = 42_732, 50_257
    sparse = np.lib.format.open_memmap(tmp_path / "sparse.npy", "w+", np.float16, (rows, vocabulary))
    sparse[-1, -1] = 10
    del sparse
    targets = np.full(rows, -100)
    targets[[0, -1]] = vocabulary - 1
    result = score("--logits", tmp_path / "sparse.npy", targets=targets)
    (tmp_path / "sparse.npy").unlink()
    expected = [math.log(vocabulary), math.log1p((vocabulary - 1) * math.exp(-10))]
    assert result["nll"][[0, -1]] == close(expected, 1e-5)


@pytest.mark.parametrize("kind", ["f32", "f16", "bf16"])
def test_long_rows_far_below_zero_with_minus_infinity(score, kind):
    random = np.random.default_rng(3)
    logits = random.normal(size=(4, 3001)) * 5 + [[-300], [-100], [0], [200]]
    logits[:, 1::3] = logits[:, 2048:] = -INF
    logits = stored(logits, kind)
    targets = exact(logits).argmax(-1)
    result = score(logits=logits, targets=targets)
    assert (result["nll"], result["accuracy"]) == (close(plain_nll(exact(logits), targets), 1e-5), 1)


def test_sums_are_not_kept_in_the_input_type(score):
    zeros = stored(np.zeros((1, 1_000_000)), "bf16")
    assert score(logits=zeros, targets=[5])["mean_nll"] == close(13.815511)
    assert score(hidden=zeros[:, :1], weights=zeros.T, targets=[5])["mean_nll"] == close(13.815511)


@pytest.mark.parametrize("token_tile, vocab_tile", [(1, 1), (7, 13), (16, 16), (10**12, 10**12)])
def test_targets_on_every_edge_of_a_tile(score, token_tile, vocab_tile):
    logits = np.random.default_rng(0).normal(size=(50, 50)).astype(np.float32)
    targets = np.arange(50)
    for result in score.both_ways(logits, targets, "--token-tile", token_tile, "--vocab-tile", vocab_tile):
        assert result["nll"] == close(plain_nll(exact(logits), targets), 2e-6)


def test_ties_go_to_the_lowest_id(score, tmp_path):
    debug = tmp_path / "debug.jsonl"
    logits = [[0, 7, 7, 0, 7]] * 5
    for tile in (1, 2, 5):
        for result in score.both_ways(
            logits, np.arange(5), "--vocab-tile", tile, "--debug-file", debug, "--top-k", 9
        ):
            rows = json_lines(debug)
            assert result["accuracy"] == 0.2
            assert [row["rank"] for row in rows] == [4, 1, 2, 5, 3]
            assert [guess["id"] for guess in rows[0]["top"]] == [1, 2, 4, 0, 3]


def save_in_any_form(random, folder, name, array):
    form = random.choice(["npy", "npz", "deflated", "safetensors"])
    if form == "safetensors":
        return f"{save_safetensors(folder / f'{name}.safetensors', x=array, other=[1])}:x"
    if random.random() < 0.4:
        array = np.asfortranarray(array)
    if random.random() < 0.2 and array.dtype.kind != "V":
        array = array.astype(array.dtype.newbyteorder(">"))
    if form == "npy":
        with open(folder / f"{name}.npy", "wb") as file:
            np.lib.format.write_array(file, array, version=(random.integers(1, 4), 0))
        return folder / f"{name}.npy"
    (np.savez if form == "npz" else np.savez_compressed)(folder / f"{name}.npz", other=[1], **{name: array})
    return folder / f"{name}.npz"


def random_problem(random):
    """Arrays, options, and the float64 logits that they stand for."""

    def values(*shape, scale=1.0):
        return stored(random.normal(size=shape) * scale, random.choice(["f32", "f32", "f16", "bf16", "f64"]))

    rows = (
        (random.integers(1, 4), random.integers(2, 40))
        if random.random() < 0.6
        else (random.integers(2, 200),)
    )
    vocabulary = random.choice([2, 17, 301, 2503])
    options = []
    if random.random() < 0.4:
        arrays = {"logits": values(*rows, vocabulary, scale=4)}
        logits = exact(arrays["logits"])
    else:
        depth = random.choice([1, 5, 64, 259])
        hidden, weights = values(*rows, depth), values(vocabulary, depth, scale=3 / math.sqrt(depth))
        logits = exact(hidden) @ exact(weights).T
        arrays = {"hidden": hidden, "weights": weights.T.copy() if random.random() < 0.3 else weights}
        options += ["--precision", random.choice(["auto", "f32"])]
        if random.random() < 0.5:
            arrays["bias"] = values(vocabulary)
            logits = logits + exact(arrays["bias"])
    if random.random() < 0.3:
        logits = logits[..., : random.integers(1, vocabulary)]
        options += ["--vocab-size", logits.shape[-1]]
    if random.random() < 0.3:
        logits = logits * 0.7
        options += ["--logit-scale", 0.7]
    if random.random() < 0.4:
        cap = random.choice([2, 30, 1e6])
        logits = cap * np.tanh(logits / cap)
        options += ["--softcap", cap]
    for option in ("--token-tile", "--vocab-tile"):
        if random.random() < 0.5:
            options += [option, random.choice([1, 3, 31, 257, 10**6])]
    return arrays, options, logits


@pytest.mark.parametrize("seed", seeds(25))
def test_random_problems_equal_float64(score, tmp_path, seed):
    random = np.random.default_rng(seed)
    arrays, options, logits = random_problem(random)
    targets = random.integers(0, logits.shape[-1], logits.shape[:-1])
    targets = np.where(random.random(targets.shape) < 0.3, logits.argmax(-1), targets)
    counts = random.random(targets.shape) < 0.8
    counts[..., -1] = True
    if random.random() < 0.5:
        arrays["mask"] = counts.astype(random.choice(["?", "i8", "f4"]))
        arrays["targets"] = targets.astype(random.choice(["u2", "u4", "u8", "i2"]))
    else:
        arrays["targets"] = np.where(counts, targets, -100).astype(random.choice(["i4", "i8"]))
    shift = random.random() < 0.5
    if shift:
        logits = np.roll(logits, 1, -2)
        counts[..., 0] = False
    z_loss, smoothing = random.choice([0, 0.01]), random.choice([0, 0.1])
    options += ["--shift" if shift else "--no-shift", "--z-loss", z_loss, "--label-smoothing", smoothing]
    for name, array in arrays.items():
        options += [f"--{name}", save_in_any_form(random, tmp_path, name, array)]

    result = score(*options, "-j", 1)
    z, ids = logits[counts], targets[counts]
    nll, lse = plain_nll(z, ids), log_sum_exp(z)
    loss = (1 - smoothing) * nll + smoothing * (lse - z.mean(-1)) + z_loss * lse**2
    tolerance = 3e-5
    assert result["nll"][counts] == close(nll, tolerance) and not result["nll"][~counts].any()
    assert result["tokens"] == len(ids)
    assert (result["mean_nll"], result["loss"]) == close((nll.mean(), loss.mean()), tolerance)
    if len(ids) > 1:
        assert result["stderr"] == close(nll.std(ddof=1) / math.sqrt(len(ids)), tolerance)

    # Neither threads nor the extra statistics may change a bit.
    detailed = score(*options, "-j", 3, "--debug-file", tmp_path / "debug.jsonl", "--top-k", 3)
    assert detailed.pop("nll").tobytes() == result.pop("nll").tobytes() and detailed == result
    rows = [row for row in json_lines(tmp_path / "debug.jsonl") if row["nll"] is not None]
    logprobs = z - lse[:, None]
    assert [row["id"] for row in rows] == ids.tolist()
    assert [row["entropy"] for row in rows] == close(-(np.exp(logprobs) * logprobs).sum(-1), 2 * tolerance)
    assert result["accuracy"] == np.mean([row["rank"] == 1 for row in rows])
    for row, expected, own in zip(rows, logprobs, -nll, strict=True):
        assert (expected > own + tolerance).sum() < row["rank"] <= (expected >= own - tolerance).sum()
        best = np.sort(expected)[::-1][:3]
        assert [guess["logprob"] for guess in row["top"]] == close(best, 2 * tolerance)
        assert expected[[guess["id"] for guess in row["top"]]] == close(best, 2 * tolerance)


@pytest.mark.parametrize("rows, vocabulary", [(3, 300_000), (9_000, 11)])
def test_threads_change_no_byte_on_long_axes(score, rows, vocabulary):
    random = np.random.default_rng(1)
    hidden, weights = (
        stored(random.normal(size=(rows, 4)), "f32"),
        stored(random.normal(size=(vocabulary, 4)), "f32"),
    )
    logits, targets = hidden @ weights.T, random.integers(0, vocabulary, rows)
    for arrays in ({"logits": logits}, {"hidden": hidden, "weights": weights}):
        one, many = (score("-j", j, "--precision", "f32", targets=targets, **arrays) for j in (1, 5))
        assert one["nll"] == close(plain_nll(exact(logits), targets), 1e-5)
        assert one.pop("nll").tobytes() == many.pop("nll").tobytes() and one == many


def test_bf16_precision_rounds_the_inputs_and_nothing_else(score):
    random = np.random.default_rng(2)
    hidden, weights = random.normal(size=(20, 70)), random.normal(size=(90, 70))
    targets = random.integers(0, 90, 20)
    result = score("--precision", "bf16", hidden=hidden, weights=weights, targets=targets)
    rounded = exact(stored(hidden, "bf16")) @ exact(stored(weights, "bf16")).T
    assert result["nll"] == close(plain_nll(rounded, targets), 3e-5)
