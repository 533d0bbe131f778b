"""The comparison of two models in plain NumPy float64, from log-probabilities [tokens, vocabulary]."""

import numpy as np
import pytest

QUANTILES = {"kl_p50": 0.5, "kl_p90": 0.9, "kl_p99": 0.99, "kl_p999": 0.999, "kl_max": 1}


def plain_kl(model, baseline):
    weights = np.exp(baseline)
    with np.errstate(invalid="ignore"):
        return np.where(weights > 0, weights * (baseline - model), 0).sum(-1)


def within_bound(kl):
    """The docs promise each token 2e-5 plus 0.1%. This allows only the greater of the two."""
    return pytest.approx(kl, abs=2e-5, rel=1e-3)


def clustered_stderr(clusters):
    counts, sums = np.array([[len(cluster), np.sum(cluster)] for cluster in clusters]).T
    if len(set(counts)) == 1:
        return np.std(sums / counts, ddof=1) / np.sqrt(len(clusters))
    residuals = sums - counts * sums.sum() / counts.sum()
    return np.std(residuals, ddof=1) / np.sqrt(len(clusters)) / counts.mean()


def paired_stderr(units):
    """From each unit's values, as the manual defines it."""
    if len(units) < 2:
        return None
    counts = np.array([len(unit) for unit in units])
    sizes = [counts.max()] if counts.sum() ** 2 / (counts**2).sum() >= 30 else [counts.max(), 32, 1]
    return max(clustered_stderr([u[i : i + n] for u in units for i in range(0, len(u), n)]) for n in sizes)


def plain_summary(units):
    """A unit is the model's log-probabilities, the baseline's, and the targets."""
    units = [unit for unit in units if len(unit[2])]
    model, baseline, targets = (np.concatenate(arrays) for arrays in zip(*units, strict=True))
    nll, baseline_nll = (-side[np.arange(len(targets)), targets] for side in (model, baseline))
    ends = np.cumsum([len(unit[2]) for unit in units])[:-1]
    kl = plain_kl(model, baseline)
    return {
        "mean_nll": nll.mean(),
        "baseline_mean_nll": baseline_nll.mean(),
        "baseline_perplexity": np.exp(baseline_nll.mean()),
        "delta_nll": (nll - baseline_nll).mean(),
        "delta_nll_stderr": paired_stderr(np.split(nll - baseline_nll, ends)),
        "kl": kl.mean(),
        "kl_stderr": paired_stderr(np.split(kl, ends)),
        **{name: np.quantile(kl, share) for name, share in QUANTILES.items()},
        "top1_agreement": np.mean(model.argmax(-1) == baseline.argmax(-1)),
        "delta_p_rms": np.sqrt(np.mean((np.exp(-nll) - np.exp(-baseline_nll)) ** 2)),
    }


def check_summary(summary, units):
    expected = plain_summary(units)
    assert {name: summary[name] for name in expected} == pytest.approx(expected, abs=1e-5, rel=2e-5)


def check_no_difference(summary):
    zeros = ["delta_nll", "delta_nll_stderr", "kl", "kl_stderr", *QUANTILES, "delta_p_rms"]
    assert {name: summary[name] for name in zeros} == dict.fromkeys(zeros, 0)
    assert (summary["top1_agreement"], summary["baseline_mean_nll"]) == (1, summary["mean_nll"])
