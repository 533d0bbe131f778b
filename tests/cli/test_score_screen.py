"""Screening and refining against float64, on inputs that are built against the method."""

import json
import re

import numpy as np
import pytest
from arrays import as_options, exact, log_sum_exp, plain_nll, stored
from support import cpu_levels, refused, run, tessera

BOUND = 2e-3
TOKENS, VOCABULARY = 40, 8400
KINDS = {}


def kind(change):
    """Each changes hidden states and weights in place, and may return more arrays and options."""
    KINDS[change.__name__] = change
    return change


@kind
def plain(random, hidden, weights):
    pass


@kind
def outlier_dimensions(random, hidden, weights):
    hidden[:, [3, 70]] *= 300
    weights[:, [3, 70]] /= 300


@kind
def outliers_that_the_weights_feel(random, hidden, weights):
    hidden[:, 5] *= 200


@kind
def equal_rows(random, hidden, weights):
    weights[2000:7000] = weights[0]
    hidden += 0.7 * weights[0]


@kind
def nearly_equal_rows(random, hidden, weights):
    weights[2000:7000] = weights[0] + weights[2000:7000] * 10.0 ** random.integers(-6, -1)
    hidden += 0.7 * weights[0]


@kind
def equal_rows_just_below_the_best(random, hidden, weights):
    """Huge terms cancel, so these rows err far past the bound, all alike. None is ever the best."""
    hidden[:, :2] = random.normal(size=(TOKENS, 1)) * 300
    weights[:, 1] = -weights[:, 0]
    weights[1000:7000] = weights[0]
    bias = np.full(VOCABULARY, -15.0)
    bias[1000:7000], bias[7] = 0, 7
    weights[7] = weights[0]
    return {"bias": bias}, []


@kind
def values_of_one_size(random, hidden, weights):
    """They would all round the same way."""
    weights[:] = np.sign(weights) * 0.3
    weights[3000:] = weights[0]
    hidden[:] = np.sign(weights[0]) * random.uniform(0.5, 3, (TOKENS, 1))
    return {"bias": 7.0 * (np.arange(VOCABULARY) == 0)}, []


@kind
def small_values_beside_huge_ones(random, hidden, weights):
    """They round to zero, though together they matter."""
    weights[1000:7000] = weights[0]
    hidden[:] = np.sign(weights[0]) * random.uniform(0.001, 0.02, (TOKENS, 1))
    hidden[:, :2] = 1000
    weights[:, 1] = -weights[:, 0]
    bias = np.zeros(VOCABULARY)
    bias[7] = 8
    return {"bias": bias}, []


@kind
def a_few_huge_rows(random, hidden, weights):
    rows = random.integers(1, VOCABULARY, 6)
    hidden[:, 1] = hidden[:, 0]
    weights[rows, 0] = 10.0 ** np.arange(1, 4, 0.5)
    weights[rows, 1] = -weights[rows, 0]


@kind
def flat(random, hidden, weights):
    hidden *= 10.0 ** random.uniform(-6, -1, (TOKENS, 1))


@kind
def near_minus_100(random, hidden, weights):
    hidden[:, 0], weights[:, 0] = 200, -0.5 + weights[:, 0] / 100


@kind
def shifted_by_thousands(random, hidden, weights):
    hidden += 3
    weights += 2000 / (3 * hidden.shape[1])


@kind
def spread_over_thousands(random, hidden, weights):
    hidden *= 150


@kind
def zero_rows(random, hidden, weights):
    hidden[::3] = 0
    weights[random.random(VOCABULARY) < 0.6] = 0


@kind
def denormals(random, hidden, weights):
    hidden[::2] *= 1e-41
    hidden[:, 100:] *= 1e-41
    weights[::50] *= 1e-41


@kind
def tiny_times_huge(random, hidden, weights):
    hidden *= 1e-25
    weights *= 1e25


@kind
def norms_of_every_size(random, hidden, weights):
    hidden *= 10.0 ** random.uniform(-20, 1, (TOKENS, 1))
    weights *= 10.0 ** random.uniform(-20, 0.5, (VOCABULARY, 1))


@kind
def one_value_in_each_row(random, hidden, weights):
    """Such rows reach the integers' limit long before their norm does."""
    for rows in hidden, weights:
        rows[np.arange(len(rows)), random.integers(8, size=len(rows))] *= 30
    hidden /= 10


@kind
def bias_that_masks(random, hidden, weights):
    bias = random.normal(size=VOCABULARY) * 4
    bias[random.random(VOCABULARY) < 0.3] = -np.inf
    return {"bias": bias}, []


@kind
def soft_cap(random, hidden, weights):
    weights += 0.1
    hidden += 0.5
    return {}, ["--softcap", random.choice([2, 8, 30])]


@kind
def scale(random, hidden, weights):
    return {}, ["--logit-scale", random.choice([0.05, 7])]


class Problem:
    def __init__(self, folder, name, seed):
        random = self.random = np.random.default_rng([seed, *name.encode()])
        depth = random.choice([128, 150, 270])
        hidden = random.normal(size=(TOKENS, depth))
        weights = random.normal(size=(VOCABULARY, depth)) * 3 / np.sqrt(depth)
        arrays, self.options = KINDS[name](random, hidden, weights) or ({}, [])
        arrays = {"hidden": hidden, "weights": weights, **arrays}
        arrays = {name: stored(array, "bf16" if seed == 2 else "f32") for name, array in arrays.items()}
        logits = exact(arrays["hidden"]) @ exact(arrays["weights"]).T
        logits += exact(arrays["bias"]) if "bias" in arrays else 0
        given = dict(zip(self.options[::2], self.options[1::2], strict=True))
        logits *= given.get("--logit-scale", 1)
        cap = given.get("--softcap")
        self.logits = cap * np.tanh(logits / cap) if cap else logits
        by_chance = (self.logits + random.gumbel(size=logits.shape)).argmax(-1)
        self.targets = np.where(np.arange(TOKENS) % 2, by_chance, random.integers(VOCABULARY, size=TOKENS))
        self.options += as_options(folder, **arrays, targets=self.targets)
        self.folder = folder

    def score(self, *options, level=""):
        """The losses, the summary, and how many tokens the screens left to f32."""
        path = self.folder / "nll.npy"
        words = ["score", *self.options, *options, "--json", "-v", "--per-token", path]
        result = run(*words, env={"TESSERA_CPU": level})
        assert result.returncode == 0, result.stderr
        again = re.search(rb"(\d+) of \d+ tokens are scored again with f32", result.stderr)
        self.is_screened = b"back end f32" not in result.stderr
        return np.load(path), json.loads(result.stdout), int(again[1]) if again else 0

    def check(self, nll):
        assert nll == pytest.approx(plain_nll(self.logits, self.targets), abs=BOUND, rel=0)


@pytest.mark.parametrize(("seed", "backend"), [(0, ""), (1, ""), (2, ""), (3, "winograd-i16-wide")])
@pytest.mark.parametrize("name", KINDS)
def test_the_bound_holds_and_neither_threads_nor_a_debug_file_change_a_bit(
    tmp_path, monkeypatch, name, seed, backend
):
    if backend:
        monkeypatch.setenv("TESSERA_MATMUL", backend)
    problem = Problem(tmp_path, name, seed)
    options = ["--precision", "i16" if seed % 2 else "auto"]
    if seed:
        options += ["--vocab-tile", problem.random.choice([7, 100, 1000, 10**6])]
    nll, summary, _ = problem.score(*options, "-j", 1)
    problem.check(nll)

    debug = tmp_path / "debug.jsonl"
    options += ["--token-tile", problem.random.choice([3, 16, 33]), "--debug-file", debug, "--top-k", 4]
    same_nll, same_summary, _ = problem.score(*options, "-j", 3)
    assert same_nll.tobytes() == nll.tobytes() and same_summary == summary

    rows = [json.loads(line) for line in debug.read_text().splitlines()]
    assert summary["accuracy"] == np.mean([row["rank"] == 1 for row in rows])
    # Ranks and guesses are as fine as f32 can tell, and that depends on the size of the terms.
    terms = (
        np.abs(exact(np.load(tmp_path / "hidden.npy"))) @ np.abs(exact(np.load(tmp_path / "weights.npy"))).T
    )
    for row, logits, target, size in zip(rows, problem.logits, problem.targets, terms.max(-1), strict=True):
        fine, own = 2e-5 + 1e-6 * size, logits[target]
        assert (logits > own + fine).sum() < row["rank"] <= (logits >= own - fine).sum()
        assert logits[row["top"][0]["id"]] >= logits.max() - fine
        best = np.sort(logits)[::-1][:4] - log_sum_exp(logits)
        assert [guess["logprob"] for guess in row["top"]] == pytest.approx(best, abs=BOUND + fine)


@pytest.mark.parametrize("name", ["plain", "outlier_dimensions", "near_minus_100", "shifted_by_thousands"])
def test_what_models_write_needs_no_second_try(tmp_path, name):
    problem = Problem(tmp_path, name, 0)
    for level in cpu_levels():
        nll, _, again = problem.score("--precision", "i16", level=level)
        problem.check(nll)
        assert problem.is_screened and again == 0


def test_auto_screens_with_avx2_and_falls_back_where_it_must(tmp_path):
    if "avx2" not in cpu_levels():
        pytest.skip("needs AVX2")
    problem = Problem(tmp_path, "equal_rows", 0)
    _, _, again = problem.score(level="avx2")
    assert problem.is_screened and again > 0


@pytest.mark.parametrize("name", ["plain", "equal_rows_just_below_the_best", "bias_that_masks"])
def test_every_kind_of_tile_and_shard(tmp_path, name):
    problem = Problem(tmp_path, name, 0)
    for token_tile, vocab_tile in (1, 500), (17, 1), (10**9, 10**9):
        problem.check(problem.score("--token-tile", token_tile, "--vocab-tile", vocab_tile)[0])
    for part in range(3):
        shard = ["--vocab-shard", f"{part}/3", "-o", tmp_path / "part-{shard}"]
        tessera("score", *problem.options, "--precision", "i16", *shard)
    tessera("merge", *tmp_path.glob("part-*"), "--per-token", tmp_path / "merged.npy")
    problem.check(np.load(tmp_path / "merged.npy"))


def test_errors_average_out_over_states_that_are_alike(tmp_path):
    """A row's rounding then errs alike for every token, which must not bias the mean."""
    random = np.random.default_rng(0)
    hidden = stored(random.normal(size=128) + 0.1 * random.normal(size=(3000, 128)), "f32")
    weights = stored(random.normal(size=(VOCABULARY, 128)) / 4, "f32")
    logits = exact(hidden) @ exact(weights).T
    targets = logits.argmax(-1)
    options = [*as_options(tmp_path, hidden=hidden, weights=weights, targets=targets), "--precision", "i16"]
    tessera("score", *options, "--per-token", tmp_path / "whole.npy")
    for part in range(3):
        tessera("score", *options, "--vocab-shard", f"{part}/3", "-o", tmp_path / "part-{shard}")
    tessera("merge", *tmp_path.glob("part-*"), "--per-token", tmp_path / "merged.npy")
    for name in "whole", "merged":
        errors = np.load(tmp_path / f"{name}.npy") - plain_nll(logits, targets)
        assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(len(errors))


@pytest.mark.parametrize("precision", ["auto", "i16"])
@pytest.mark.parametrize("array, row", [("hidden", 7), ("weights", 0), ("weights", 8001)])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nan_is_refused(tmp_path, precision, array, row, bad):
    problem = Problem(tmp_path, "plain", 0)
    values = np.load(tmp_path / f"{array}.npy")
    values[row, 99] = bad
    np.save(tmp_path / f"{array}.npy", values)
    assert "the logits hold NaN" in refused("score", *problem.options, "--precision", precision)
