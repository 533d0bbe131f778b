"""Exact, fast tokenizing and cross-entropy on the CPU.

`Tokenizer` turns text into ids and back, `score` computes cross-entropy from a model's outputs, and `Model`
evaluates a checkpoint on text. `TokenFile` reads token files, and `commands` has a function for each command.
They give the results of the `tessera` command. A failure raises `Error`.
"""

import tessera.commands as commands
from tessera._batch import Batch
from tessera._core import Error, MissingFileError, UsageError, __version__
from tessera._model import Model
from tessera._result import Result
from tessera._score import score
from tessera._token_file import TokenFile
from tessera._tokenizer import Tokenizer

__all__ = [
    "Batch",
    "Error",
    "MissingFileError",
    "Model",
    "Result",
    "TokenFile",
    "Tokenizer",
    "UsageError",
    "__version__",
    "commands",
    "score",
]

# Pickles and help() then use the public names, which stay when the private modules change.
for _public in (Batch, Model, Result, TokenFile, Tokenizer, score):
    _public.__module__ = __name__
