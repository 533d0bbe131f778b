"""The fuzzers run seldom, so this notices when a change stops their seeds from being made."""

import subprocess
import sys

import pytest
from support import ROOT

FUZZ = ROOT / "tests" / "fuzz"


@pytest.mark.parametrize("target", sorted(path.stem for path in FUZZ.glob("targets/*.cpp")))
def test_each_fuzzer_gets_seeds(target, tmp_path):
    subprocess.run([sys.executable, "-B", FUZZ / "seeds.py", target, tmp_path], check=True)
    assert any((tmp_path / "corpus").iterdir()) and (tmp_path / "dictionary").read_text()
