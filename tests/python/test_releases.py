"""What each release did in Python still works. See tests/release/README.md."""

import json
import pickle
import sys

import pytest
from package import run_python
from support import ROOT

sys.path.append(str(ROOT / "tests" / "release"))
from running import agrees  # noqa: E402


@pytest.mark.parametrize(
    "calls", sorted(ROOT.glob("tests/release/*/calls.py")), ids=lambda path: path.parent.name
)
def test_released_calls_give_the_same_results(calls):
    new = json.loads(run_python(f"import runpy; runpy.run_path({str(calls)!r})"))
    for job, old in json.loads(calls.with_suffix(".json").read_text()).items():
        assert agrees(new[job], old), f"the release gave\n{old}\nand this build gives\n{new[job]}"


def test_a_pickle_of_release_0_2_0_still_loads():
    stored = ROOT / "tests/release/0.2.0/tokenizer.pickle"
    assert pickle.loads(stored.read_bytes()).encode("Hello world") == [15496, 995, 50256]
