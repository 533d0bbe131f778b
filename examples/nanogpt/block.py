"""Prints the ids of one training block, read from a .bin file the way nanoGPT reads it."""

import sys

import numpy as np

BLOCK = 48

tokens = np.memmap(sys.argv[1], dtype=np.uint16, mode="r")
start = np.random.default_rng(0).integers(len(tokens) - BLOCK)
print(tokens[start : start + BLOCK].tolist())
