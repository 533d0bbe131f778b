"""Every family, against what transformers computed in float64."""

import json

import families
import numpy as np
import pytest
from families import IDS, KEPT, write_checkpoint
from family_checks import EXPECTED, assert_matches
from family_configs import CASES, FAMILIES, FEATURES, INERT, TOWERS
from sharded import shards
from support import cpu_levels, hub_file, tessera
from tiny_model import id_lines, losses_of

TEXT_FAMILIES = [family for family in FAMILIES if family not in TOWERS]


@pytest.mark.parametrize("case", CASES)
def test_losses_equal_transformers(tmp_path, case):
    write_checkpoint(tmp_path, case)
    for level in cpu_levels() if case in TEXT_FAMILIES else cpu_levels()[-1:]:
        assert_matches(tmp_path, case, env={"TESSERA_CPU": level})


@pytest.mark.parametrize("case", [*TEXT_FAMILIES, "gemma2/logit-cap"])
def test_the_faster_precisions(tmp_path, case):
    write_checkpoint(tmp_path, case)
    for precision, tolerance in ("auto", 2e-3), ("i16", 1e-2):
        losses = losses_of(tmp_path, [IDS], "--precision", precision)
        assert losses[KEPT] == pytest.approx(EXPECTED[case], abs=tolerance)
    # In bf16 a router may choose another expert for a token or two.
    errors = np.subtract(losses_of(tmp_path, [IDS], "--precision", "bf16")[KEPT], EXPECTED[case])
    assert np.median(np.abs(errors)) < 0.1


def test_leaving_out_any_feature_would_be_noticed():
    for name in [*FEATURES, *families.ADAPTERS]:
        without = name.split("+" if "+" in name else "/")[0]
        assert np.abs(np.subtract(EXPECTED[name], EXPECTED[without])).max() > 2e-3, name
    for name, (same, _) in INERT.items():
        assert EXPECTED[name] == pytest.approx(EXPECTED[same], abs=2e-5), name


@pytest.mark.parametrize("family", TEXT_FAMILIES)
def test_threads_and_neighbours_change_no_bit(tmp_path, family):
    model = write_checkpoint(tmp_path, family)
    documents = [IDS[:100], IDS, IDS[:70] + IDS[:50], IDS * 2]
    together = losses_of(model, documents, "-j", 5)
    assert losses_of(model, documents, "-j", 1) == together
    assert losses_of(model, documents[1:2]) == together[100:250]
    assert losses_of(model, documents[2:3]) == together[250:370]


@pytest.mark.parametrize("family", TEXT_FAMILIES)
def test_baselines_shards_and_debug_files(tmp_path, family):
    model, other = write_checkpoint(tmp_path / "model", family), write_checkpoint(tmp_path / "other", "llama")
    (tmp_path / "ids.txt").write_bytes(id_lines([IDS, IDS]))
    options = ["--model", model, "--baseline", other, "--window", len(IDS), "--ids", tmp_path / "ids.txt"]
    whole, merged = tmp_path / "whole.jsonl", tmp_path / "merged.jsonl"
    summary = tessera("eval", *options, "--json", "--debug-file", whole)
    rows = [json.loads(line) for line in whole.read_text().splitlines()][: len(IDS)]
    assert [row["nll"] for row in rows[KEPT]] == pytest.approx(EXPECTED[family], abs=2e-3)
    assert [row["baseline_nll"] for row in rows[KEPT]] == pytest.approx(EXPECTED["llama"], abs=2e-3)

    parts = shards("eval", 2, tmp_path / "parts", *options, "--debug-file", "rows.jsonl")
    assert tessera("merge", *parts, "--json", "--debug-file", merged) == summary
    assert merged.read_bytes() == whole.read_bytes()


def test_smollm2_equals_transformers_in_float64():
    hub_file("HuggingFaceTB/SmolLM2-135M", "model.safetensors")
    text = "The quick brown fox jumps over the lazy dog."
    summary = json.loads(tessera("eval", "--model", "HuggingFaceTB/SmolLM2-135M", "--json", "--text", text))
    assert (summary["tokens"], summary["sum_nll"]) == (10, pytest.approx(18.252764, abs=2e-3))
