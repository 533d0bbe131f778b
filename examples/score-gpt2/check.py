"""Fails if any token's loss is over 2e-3 nats from the expected: check.py EXPECTED.npy LOSSES.npy..."""

import sys
from pathlib import Path

import numpy as np

for path in map(Path, sys.argv[2:]):
    error = np.abs(np.load(path) - np.load(sys.argv[1])).max()
    print(f"{path.stem}: the worst token is {error:.1e} nats from float64")
    if not error <= 2e-3:
        sys.exit("that is too far")
