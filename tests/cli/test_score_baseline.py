"""`score` with a baseline, against NumPy in float64."""

import json

import numpy as np
import pytest
from arrays import as_options, exact, log_sum_exp, save_safetensors, stored
from sharded import shards
from support import cpu_levels, refused, seeds, tessera
from tiny_model import log_softmax
from two_models import check_no_difference, check_summary, plain_kl, within_bound


def options_for(folder, **arrays):
    return as_options(folder, **{name.replace("_", "-"): array for name, array in arrays.items()})


def summary_of(*options, **settings):
    return json.loads(tessera("score", "--json", *options, **settings))


def lines_of(path):
    return [*map(json.loads, path.read_text().splitlines())]


def each_token(folder, *options, level=None, **arrays):
    """The summary of each row, as a sequence of its own whose target is 0."""
    targets = np.zeros((len(arrays.get("logits", arrays.get("hidden"))), 1), int)
    files = options_for(folder, targets=targets, **arrays)
    rows = ["--no-shift", "--per-document", folder / "rows.jsonl"]
    summary_of(*files, *rows, *options, env={"TESSERA_CPU": level} if level else {})
    return lines_of(folder / "rows.jsonl")


def check_tokens(rows, logits, baseline):
    expected = plain_kl(log_softmax(logits), log_softmax(baseline))
    assert [float(row["kl"]) for row in rows] == within_bound(expected)
    assert all(float(row["kl"]) >= 0 for row in rows)


def random_tiles(random):
    return [
        *(["--token-tile", random.choice([1, 7, 33])] if random.random() < 0.5 else []),
        *(["--vocab-tile", random.choice([3, 61, 5000])] if random.random() < 0.5 else []),
    ]


def random_adjustment(random):
    """Options, and what they do to logits."""
    scale, cap = random.choice([1, 1, 0.25, 2]), random.choice([0, 0, 5, 30])
    options = ["--logit-scale", scale, *(["--softcap", cap] if cap else [])]
    return options, lambda z: cap * np.tanh(scale * z / cap) if cap else scale * z


@pytest.mark.parametrize("seed", seeds(40))
def test_each_kl_from_hidden_states_is_within_the_bound(tmp_path, seed):
    random = np.random.default_rng(seed)
    tokens, size, depth = (
        random.integers(1, 150),
        random.choice([1, 2, 17, 700, 9001]),
        random.integers(1, 300),
    )
    hidden = random.normal(size=(tokens, depth))
    weights = random.normal(0, random.choice([0.3, 3, 8]) / depth**0.5, (size, depth))
    bias = random.normal(random.choice([0, -100]), 1, size)
    # The baseline is the model with noise, and with more dimensions that add little.
    noise, extra = random.choice([1e-4, 1e-2, 0.1, 1]), random.choice([0, 0, 50])
    other_hidden = np.pad(hidden, [(0, 0), (0, extra)]) + random.normal(0, noise, (tokens, depth + extra))
    other_weights = np.hstack([weights, random.normal(0, 0.1, (size, extra))])
    kinds = random.choice(["f32", "f16", "bf16"], 4)
    arrays = {
        "hidden": stored(hidden, kinds[0]),
        "weights": stored(weights, kinds[1]),
        "bias": stored(bias, "f32"),
        "baseline_hidden": stored(other_hidden, kinds[2]),
        "baseline_weights": stored(other_weights, kinds[3]),
        "baseline_bias": stored(bias + random.choice([0, 40]), "f32"),
    }
    options, adjust = random_adjustment(random)
    options += [*random_tiles(random), "--precision", random.choice(["auto", "f32", "i16"])]
    logits, baseline = (
        adjust(exact(arrays[p + "hidden"]) @ exact(arrays[p + "weights"]).T + arrays[p + "bias"])
        for p in ("", "baseline_")
    )
    check_tokens(
        each_token(tmp_path, *options, level=random.choice(cpu_levels()), **arrays), logits, baseline
    )


@pytest.mark.parametrize("seed", seeds(40))
def test_each_kl_from_logits_is_within_the_bound(tmp_path, seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 12), random.choice([1, 5, 100, 8193, 70001])
    values = random.normal(0, random.choice([0.1, 3, 30]), shape)
    noisy = values + random.normal(0, random.choice([1e-4, 1e-2, 0.1, 5]), shape)
    # Both mask some entries, in runs or here and there, and the baseline a few more.
    masked = (random.random(shape) if seed % 2 else np.linspace(0, 1, shape[1])) < random.choice([0, 0.6])
    sides = []
    for side, mask in (values, masked), (noisy, masked | (random.random(shape) < random.choice([0, 0.01]))):
        side = side + random.choice([0, -100, 4000])
        side[:, 1:] = np.where(mask, random.choice([-np.inf, -6e4]), side)[:, 1:]
        sides.append(stored(side, random.choice(["f32", "f32", "f16", "bf16"])))
    options, adjust = random_adjustment(random)
    level = random.choice(cpu_levels())
    rows = each_token(
        tmp_path, *options, *random_tiles(random), level=level, logits=sides[0], baseline_logits=sides[1]
    )
    logits, baseline = (adjust(exact(side)) for side in sides)
    check_tokens(rows, logits, baseline)
    if "--softcap" not in options:
        assert [row["top1_agreement"] for row in rows] == list(logits.argmax(1) == baseline.argmax(1))


@pytest.mark.parametrize("tile", [1, 2, 100])
@pytest.mark.parametrize("level", cpu_levels())
def test_masks_that_only_one_model_has(tmp_path, tile, level):
    inf, least = np.inf, np.finfo("f4").min
    cases = [
        ([0, 1, -inf, -inf], [0, 1, 2, 3]),  # infinite
        ([0, 1, -inf, -inf], [0, 1, -200, -inf]),  # infinite, although the probability underflows f32
        ([0, 1, 2, 3], [0, 1, -inf, -inf]),
        ([0, 1, -inf, -inf], [0, 2, least, least]),
        ([0, 1, least, least], [0, 2, -inf, -inf]),
        ([0, 1, least, least], [0, 2, -88, -90]),  # a tiny probability times a huge ratio
        ([0, 1, least, 2], [0, 2, 1, 1]),
        ([3e38, 1, least, 2], [0, 2, -inf, 1]),
    ]
    logits, baseline = np.array(cases, "f4").transpose(1, 0, 2)
    rows = each_token(tmp_path, "--vocab-tile", tile, level=level, logits=logits, baseline_logits=baseline)
    check_tokens(rows, exact(logits), exact(baseline))
    for z, b in zip(logits[:6], baseline[:6], strict=True):
        arrays = {"hidden": np.ones((3, 1), "f4"), "weights": np.zeros((4, 1), "f4"), "bias": z}
        arrays |= {"baseline_hidden": arrays["hidden"], "baseline_bias": b}
        rows = each_token(tmp_path, "--vocab-tile", tile, level=level, **arrays)
        check_tokens(rows, exact(np.tile(z, (3, 1))), exact(np.tile(b, (3, 1))))


@pytest.mark.parametrize("offset", [-100, 5000])
def test_hidden_states_that_give_logits_far_from_zero(tmp_path, offset):
    """As in real models, a few huge dimensions meet weights that hardly vary."""
    random = np.random.default_rng(0)
    hidden, weights = random.normal(size=(200, 300)), random.normal(0, 0.2, (3000, 300))
    weights[:, :2] = random.normal(5, 1e-4, (3000, 2))
    other = hidden + random.normal(0, 0.07, hidden.shape)
    hidden[:, :2], other[:, :2] = offset / 10, offset / 11
    hidden, other, weights = (array.astype("f4") for array in (hidden, other, weights))
    arrays = {"hidden": hidden, "baseline_hidden": other, "weights": weights}
    logits = exact(hidden) @ exact(weights).T
    debug = tmp_path / "debug.jsonl"
    check_tokens(
        each_token(tmp_path, "--debug-file", debug, **arrays), logits, exact(other) @ exact(weights).T
    )
    assert [row["rank"] for row in lines_of(debug)] == pytest.approx(
        1 + (logits > logits[:, :1]).sum(1), abs=1
    )
    losses = [row["loss"] for row in each_token(tmp_path, "--z-loss", 1, **arrays)]
    assert losses == pytest.approx(log_sum_exp(logits) ** 2 - log_softmax(logits)[:, 0], rel=1e-5)


class Pair:
    """Batches of sequences with a mask, from two models of different widths."""

    def __init__(self, size=301, shape=(5, 37)):
        random = np.random.default_rng(1)
        self.hidden = random.normal(size=(*shape, 16)).astype("f4")
        self.weights = random.normal(size=(size, 16)).astype("f4")
        self.baseline_hidden = np.dstack([self.hidden, random.normal(0, 0.3, (*shape, 5))]).astype("f4")
        self.baseline_weights = np.hstack([self.weights, random.normal(size=(size, 5))]).astype("f4")
        self.targets = self.logits("").argsort(-1)[..., -2]
        self.mask = random.random(shape) < 0.7
        self.mask[2] = False

    def logits(self, prefix):
        return exact(getattr(self, prefix + "hidden")) @ exact(getattr(self, prefix + "weights")).T

    def units(self, shift=0, size=None):
        end = self.targets.shape[1] - shift
        sides = [log_softmax(self.logits(prefix)[:, :end, :size]) for prefix in ("", "baseline_")]
        rows = zip(*sides, self.targets[:, shift:], self.mask[:, shift:], strict=True)
        return [(model[on], baseline[on], targets[on]) for model, baseline, targets, on in rows]

    def options(self, folder, **changes):
        return options_for(folder, **(vars(self) | changes))


@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize("shift", [0, 1])
def test_the_summary_and_each_sequence(tmp_path, shift, masks):
    pair, rows = Pair(), tmp_path / "rows.jsonl"
    pair.mask |= not masks
    # The two models' rows need not lie in the same order.
    options = pair.options(tmp_path, baseline_hidden=np.asfortranarray(pair.baseline_hidden))
    summary = summary_of(*options, "--shift" if shift else "--no-shift", "--per-document", rows)
    check_summary(summary, pair.units(shift))
    for row, unit in zip(lines_of(rows), pair.units(shift), strict=True):
        if len(unit[2]):
            check_summary(row, [unit])
        else:
            assert (row["kl"], row["kl_max"], row["delta_nll"]) == (None, None, None)


def test_a_baseline_changes_none_of_the_models_own_figures(tmp_path):
    options = [*Pair().options(tmp_path), "--no-shift", "--z-loss", 0.1, "--label-smoothing", 0.1]
    alone = summary_of(*options[:4], *options[8:], "--precision", "f32")
    assert "kl" not in alone and alone.items() < summary_of(*options).items()


def test_many_tokens_in_several_rounds_and_blocks(tmp_path):
    pair = Pair(size=40, shape=(3, 3000))
    options = [*pair.options(tmp_path), "--no-shift", "--token-tile", 50, "--vocab-tile", 1]
    summary = summary_of(*options, "-j", 1)
    check_summary(summary, pair.units())
    assert summary_of(*options, "-j", 3) == summary


@pytest.mark.parametrize("options", [[], ["--softcap", 3], ["--precision", "bf16"], ["--vocab-tile", 7]])
def test_a_model_against_itself_gives_exactly_zero(tmp_path, options):
    pair = Pair(size=9000)
    logits = np.where(np.arange(9000) % 7 == 6, -np.inf, pair.logits("") - 100).astype("f4")
    for arrays in (
        {"hidden": pair.hidden, "baseline_hidden": pair.hidden, "weights": pair.weights},
        {"logits": logits, "baseline_logits": logits},
    ):
        files = options_for(tmp_path, targets=pair.targets // 7 * 7, **arrays)
        check_no_difference(summary_of(*files, "--shift", *options))


@pytest.mark.parametrize(("rows", "columns"), [(4, 1), (1, 3), (2, 2)])
def test_shards_merge_to_one_runs_result(tmp_path, rows, columns):
    options = [*Pair().options(tmp_path), "--shift"]
    merged = tessera("merge", "--json", *shards("score", rows, tmp_path / "parts", *options, columns=columns))
    whole = tessera("score", "--json", *options)
    # Only where the vocabulary is cut elsewhere do the sums round differently.
    rounding = 0 if columns == 1 else 2e-6
    assert json.loads(merged) == pytest.approx(json.loads(whole), rel=rounding, abs=rounding)


def test_parts_with_other_baselines_do_not_merge(tmp_path):
    pair = Pair()
    for shard in range(2):
        options = pair.options(tmp_path, baseline_hidden=pair.baseline_hidden + shard)
        tessera("score", *options, "--shift", "--shard", f"{shard}/2", "-o", tmp_path / f"part{shard}")
    assert "other inputs" in refused("merge", tmp_path / "part0", tmp_path / "part1")


def test_debug_rows(tmp_path):
    pair, rows = Pair(), tmp_path / "rows.jsonl"
    summary_of(*pair.options(tmp_path), "--no-shift", "--debug-file", rows, "--top-k", 3)
    model, baseline, targets = (np.concatenate(arrays) for arrays in zip(*pair.units(), strict=True))
    scored = [row for row in lines_of(rows) if row["nll"] is not None]
    assert [row["kl"] for row in scored] == within_bound(plain_kl(model, baseline))
    losses = -baseline[np.arange(len(targets)), targets]
    assert [row["baseline_nll"] for row in scored] == pytest.approx(losses, abs=2e-5)
    for name, side in ("top", model), ("baseline_top", baseline):
        assert [[guess["id"] for guess in row[name]] for row in scored] == (-side).argsort(1)[:, :3].tolist()


def test_batch_files(tmp_path):
    pair = Pair()
    head = save_safetensors(tmp_path / "head", weights=pair.weights, baseline_weights=pair.baseline_weights)

    def batches(**arrays):
        arrays |= {"labels": pair.targets, "mask": pair.mask}
        return [
            save_safetensors(tmp_path / f"batch{part.stop}", **{name: a[part] for name, a in arrays.items()})
            for part in (slice(0, 2), slice(2, 5))
        ]

    files = batches(hidden=pair.hidden, baseline_hidden=pair.baseline_hidden)
    check_summary(summary_of(*files, "--shift", "--weights", head, "--baseline-weights", head), pair.units(1))
    files = batches(logits=pair.logits(""), baseline_logits=pair.logits("baseline_"))
    check_summary(summary_of(*files, "--shift"), pair.units(1))
    # A file that holds both gives each option its own array.
    named = [
        word for name in ("logits", "baseline-logits", "targets", "mask") for word in (f"--{name}", files[0])
    ]
    check_summary(summary_of(*named, "--shift"), pair.units(1)[:2])

    plain = save_safetensors(tmp_path / "plain", logits=pair.logits(""), labels=pair.targets)
    assert "plain: lacks 'baseline_logits'" in refused("score", *files, plain, "--shift")
    assert "batch2: holds 'baseline_logits'" in refused("score", plain, *files, "--shift")
    files = batches(logits=pair.logits(""), baseline_hidden=pair.baseline_hidden)
    assert "'baseline_hidden' is compared with hidden states" in refused("score", *files, "--shift", code=2)
    options = [*batches(hidden=pair.hidden), "--shift", "--weights", head, "--baseline-weights", head]
    assert "needs 'baseline_hidden'" in refused("score", *options)


def test_the_baselines_head_is_found_beside_the_models(tmp_path):
    pair = Pair()
    bias, other = np.random.default_rng(0).normal(size=(2, 301)).astype("f4")
    both = save_safetensors(tmp_path / "both", **vars(pair), bias=bias, baseline_bias=other)
    options = [both, "--shift", "--weights", both, "--bias", both]
    assert summary_of(*options) == summary_of(*options, "--baseline-weights", both, "--baseline-bias", both)


def test_a_baseline_that_was_saved_with_other_targets_is_refused(tmp_path):
    pair = Pair()
    new = save_safetensors(tmp_path / "new", logits=pair.logits(""), labels=pair.targets, mask=pair.mask)

    def options(labels):
        old = save_safetensors(tmp_path / "old", logits=pair.logits("baseline_"), labels=labels)
        return ["--logits", new, "--baseline-logits", old, "--targets", new, "--mask", new, "--shift"]

    assert "the baseline's target is" in refused("score", *options(pair.targets[::-1].copy()))
    # Each model may have its own BOS token and padding, and may ignore more.
    labels = np.where(pair.mask, pair.targets, 7)
    labels[:, 0], labels[:, 1] = 300, -100
    check_summary(summary_of(*options(labels)), pair.units(1))


def test_heads_that_are_padded_differently(tmp_path):
    pair = Pair()
    padded = np.vstack([pair.baseline_weights, np.full((19, 21), 9, "f4")])
    options = [*pair.options(tmp_path, baseline_weights=padded), "--shift"]
    error = refused("score", *options)
    assert "has 320 entries, and the model's 301" in error and "--vocab-size" in error
    check_summary(summary_of(*options, "--vocab-size", 301), pair.units(1))


def test_refusals_name_the_baseline(tmp_path):
    pair = Pair()

    def error(*more, code=1, without=(), **changes):
        arrays = {name: array for name, array in (vars(pair) | changes).items() if name not in without}
        return refused("score", *options_for(tmp_path, **arrays), "--no-shift", *more, code=code)

    assert "baseline-hidden.npy, which is [4, 37, 21]" in error(baseline_hidden=pair.baseline_hidden[:4])
    assert "baseline-hidden.npy needs" in error(without=["baseline_weights"])
    assert "add --baseline-hidden" in error(without=["baseline_hidden"], code=2)
    assert "compared with --logits" in error(without=["baseline_hidden"], baseline_logits=pair.hidden, code=2)
    assert "compared with --hidden" in error(without=["hidden", "weights"], logits=pair.hidden, code=2)
    assert "also an input" in error("-o", tmp_path / "baseline-weights.npy", code=2)
    bias = pair.options(tmp_path, bias=np.ones(301))
    assert "--baseline-bias" in refused("score", *bias, "--shift", code=2)
    pair.baseline_hidden[1, 3, 0], pair.mask[1, 3] = np.nan, True
    assert "baseline-hidden.npy: row 40 (sequence 1, position 3): the logits hold NaN" in error()
