"""Exact, fast tokenizing and cross-entropy on the CPU.

`Tokenizer` turns text into ids and back, `score` computes cross-entropy from a model's outputs, and `Model`
evaluates a checkpoint on text. They give the results of the `tessera` command. A failure raises `Error`.
"""

from tessera._core import Error, __version__
from tessera._model import Model
from tessera._result import Result
from tessera._score import score
from tessera._tokenizer import Batch, Tokenizer

__all__ = ["Batch", "Error", "Model", "Result", "Tokenizer", "__version__", "score"]

# Pickles and help() then use the public names, which stay when the private modules change.
for _public in (Batch, Model, Result, Tokenizer, score):
    _public.__module__ = __name__
