"""Checks the Python package with PyTorch and datasets, and runs the examples of its pages."""

# needs: tessera datasets ml_dtypes pytest

import sys

import pytest
from harness import ROOT

# Spawned workers import this file again.
if __name__ == "__main__":
    sys.exit(
        pytest.main(["-q", "-p", "no:cacheprovider", str(ROOT / "tests/python/with_torch.py"), *sys.argv[1:]])
    )
