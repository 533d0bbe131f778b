"""Text to token ids and back."""

import builtins
import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from tessera import _core
from tessera._arguments import Array, Path, ids_of, items_of
from tessera._core import Error
from tessera._rows import Rows, rows_of


class Batch:
    """The ids of many texts. `batch[i]` is a view of text i's ids.

    Attributes:
        ids: All the ids, end to end, as int32.
        offsets: Where each text's ids begin, and then where the last end, as int64.
    """

    def __init__(self, ids: NDArray[np.int32], offsets: NDArray[np.int64]) -> None:
        self.ids = ids
        self.offsets = offsets

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: SupportsIndex) -> NDArray[np.int32]:
        text = range(len(self))[operator.index(index)]
        return self.ids[self.offsets[text] : self.offsets[text + 1]]

    def __iter__(self) -> Iterator[NDArray[np.int32]]:
        return (self.ids[start:end] for start, end in pairwise(self.offsets.tolist()))

    def __repr__(self) -> str:
        return f"<tessera.Batch of {len(self):,} texts and {len(self.ids):,} tokens>"


class Tokenizer:
    """Gives the ids of tiktoken, Hugging Face's tokenizers or sentencepiece, as `tessera encode` does.

    Threads may share one. It can be used after a fork, and pickled: the copy loads the same files again.

    Args:
        name: "gpt2", which is built in, a name in the local Hugging Face cache, a folder, a tokenizer.json,
            a rank file, a SentencePiece model, a tekken.json or a GGUF file. Nothing is downloaded.
        allow_special: Turns special-token text into its id. Otherwise it is ordinary text.
        special: Declares special tokens, as in {"<pad>": 50257}.
        bos: Puts the BOS token before each text.
        eos: Puts the EOS token after each text.
        bos_id: Puts this id before each text.
        eos_id: Puts this id after each text.
        pattern: The split pattern of a rank file that is not recognised.
        dict: A fairseq dict.txt to map ids through.
        two_stage: Splits into words first, and tokenizes each word. The next three imply it.
        labels: A file of words that are one token each.
        split: A pattern for what separates words, in place of whitespace.
        lowercase: Lowercases the words that are not labels.
        skip_two_stage: Overrides the four above.
    """

    def __init__(
        self,
        name: Path = "gpt2",
        *,
        allow_special: bool = False,
        special: Mapping[str, int] | None = None,
        bos: bool = False,
        eos: bool = False,
        bos_id: int | None = None,
        eos_id: int | None = None,
        pattern: str | None = None,
        dict: Path | None = None,
        two_stage: bool = False,
        labels: Path | None = None,
        split: str | None = None,
        lowercase: bool = False,
        skip_two_stage: bool = False,
    ) -> None:
        if name is None:
            raise Error("the tokenizer's name is None; give gpt2, a path or a hub name")
        self._arguments: builtins.dict[str, Any] = {
            "tokenizer": name,
            "allow_special": allow_special,
            "special": {**special} if isinstance(special, Mapping) else special,
            "bos": bos,
            "eos": eos,
            "bos_id": bos_id,
            "eos_id": eos_id,
            "pattern": pattern,
            "dict": dict,
            "two_stage": two_stage,
            "labels": labels,
            "split": split,
            "lowercase": lowercase,
            "skip_two_stage": skip_two_stage,
        }
        self._core = _core.Tokenizer(self._arguments)

        # A copy may be loaded in another working directory.
        for key in ("dict", "labels") if name == "gpt2" else ("tokenizer", "dict", "labels"):
            if (path := self._arguments[key]) is not None and os.path.exists(path):
                self._arguments[key] = os.path.join(os.getcwd(), os.fsdecode(path))

    @property
    def vocab_size(self) -> int:
        """One more than the greatest id."""
        return self._core.vocab_size()

    @property
    def bos_id(self) -> int | None:
        """The BOS token, where one was given or the tokenizer declares one."""
        return self._core.bos_id()

    @property
    def eos_id(self) -> int | None:
        """The EOS token, where one was given or the tokenizer declares one."""
        return self._core.eos_id()

    def encode(self, text: str) -> list[int]:
        """The ids of one text, on the calling thread."""
        return self._core.encode(text)

    def encode_batch(self, texts: Iterable[str], *, threads: int | None = None) -> Batch:
        """The ids of many texts, on all cores unless `threads` is given. Threads share a long text too."""
        ids, offsets = self._core.encode_batch(items_of("texts", texts), {"threads": threads})
        return Batch(ids, offsets.view(np.int64))  # They come as NumPy's other 64-bit type, longlong.

    def decode(self, ids: Array, *, skip_special: bool = False, errors: str = "replace") -> str:
        """The text of a list, an array or a tensor of ids.

        Ids that start or stop inside a character leave bytes that are not UTF-8. `errors` says what becomes
        of those, as in `bytes.decode`.
        """
        array, _ = ids_of("ids", ids)
        if array.ndim != 1:
            raise Error(f"ids: the shape {list(array.shape)} is not [N]; give one list of ids at a time")
        text = self._core.decode(array.astype(np.int64), bool(skip_special))
        return text.decode("utf-8", errors)

    def dump(self, text: str) -> list[dict[str, Any]]:
        """A row for each token. The list prints as a table, and shows as a page in a notebook.

        A row has the fields of `tessera dump`, in which `start` and `end` count bytes of UTF-8. It also has
        `char_start` and `char_end`, which are indexes into `text`.
        """
        return Rows(rows_of(text, self._core.dump(text, ".jsonl")), self, text)

    def __repr__(self) -> str:
        given = {
            key: value for key, value in self._arguments.items() if value is not None and value is not False
        }
        words = [repr(given.pop("tokenizer")), *(f"{key}={value!r}" for key, value in given.items())]
        return f"tessera.Tokenizer({', '.join(words)})"

    # The hash also makes `datasets` drop what it cached for an earlier tokenizer at the same path.
    def __getstate__(self) -> dict[str, Any]:
        attributes = {key: value for key, value in vars(self).items() if key != "_core"}
        return {"version": 1, "attributes": attributes, "files": self._core.files_hash()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] != 1:
            raise Error("a later release of Tessera pickled this tokenizer; upgrade")
        vars(self).update(state["attributes"])
        self._core = _core.Tokenizer(self._arguments)
        if self._core.files_hash() != state["files"]:
            raise Error(
                f"{self._arguments['tokenizer']}: its files are not the ones that were pickled; "
                "restore them, or load the tokenizer anew"
            )
