"""What the tests of families, checkpoints and adapters assert."""

import json

import families
import pytest
from families import IDS, KEPT
from support import refused
from tiny_model import losses_of

EXPECTED = json.loads(families.LOSSES.read_text())


def assert_matches(folder, case, *options, **settings):
    losses = losses_of(folder, [IDS], "--precision", "f32", "--window", len(IDS), *options, **settings)
    assert losses[KEPT] == pytest.approx(EXPECTED[case], abs=5e-4)


def refusal(folder, *options):
    return refused("eval", "--model", folder, "--ids", *options, stdin=b"1 2 3\n")
