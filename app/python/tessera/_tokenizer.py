"""Text to token ids and back."""

import builtins
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tessera import _core
from tessera._arguments import Array, Path, ids_of, items_of
from tessera._batch import Batch
from tessera._core import Error
from tessera._options import absolute, words_of
from tessera._records import Conversation, TrainOn, arrow_column, json_records, rows_in
from tessera._rows import Rows, rows_of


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
        # A chat template is read later, and a copy is loaded later, perhaps in another working directory.
        for key in ("dict", "labels") if name == "gpt2" else ("tokenizer", "dict", "labels"):
            self._arguments[key] = absolute(self._arguments[key])
        self._core = _core.Tokenizer(words_of("count", self._arguments))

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
        """The ids of many texts, on all cores unless `threads` is given. Threads share a long text too.

        A column of pyarrow, datasets, Polars or pandas that lies in Arrow's format is read without a copy.
        """
        arguments = {"threads": threads}
        column = arrow_column(texts)
        arrays = None if column is None else self._core.encode_column(column, arguments)
        if arrays is None:
            strings = items_of("texts", texts) if hasattr(texts, "columns") else rows_in("texts", texts)
            arrays = self._core.encode_batch(strings, arguments)
        return Batch(*arrays)

    def encode_chats(
        self,
        conversations: Iterable[Conversation],
        *,
        chat_template: Path | None = None,
        template_arg: Mapping[str, Any] | None = None,
        train_on: TrainOn = "assistant",
        threads: int | None = None,
    ) -> Batch:
        """The ids that the chat template gives, with `batch.trained` and `batch.labels(i)`.

        Args:
            conversations: Each is a list of messages, or a record in any layout that `tessera encode` reads,
                such as {"messages": [...], "tools": [...]} or {"prompt": ..., "completion": ...}.
            chat_template: A Jinja file, or another model whose template to use.
            template_arg: Variables for the template, as in {"enable_thinking": False}.
            train_on: Every assistant turn, the last one, or all tokens.
            threads: The default is all cores.
        """
        options = {"chat_template": chat_template, "template_arg": template_arg, "train_on": train_on}
        records = json_records(
            "conversations", rows_in("conversations", conversations), _core.CONVERSATION_FIELDS
        )
        return Batch(*self._core.encode_chats(records, words_of("count", {**options, "threads": threads})))

    def decode(self, ids: Array, *, skip_special: bool = False, errors: str = "replace") -> str:
        """The text of a list, an array or a tensor of ids.

        Ids that start or stop inside a character leave bytes that are not UTF-8. `errors` says what becomes
        of those, as in `bytes.decode`.
        """
        if not isinstance(skip_special, bool):
            words_of("decode", {"skip_special": skip_special})  # refuses what a flag cannot be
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
        return Rows(
            rows_of(text, self._core.dump(text, ".jsonl")), lambda view: self._core.dump(text, f".{view}")
        )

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
        self._core = _core.Tokenizer(words_of("count", self._arguments))
        if self._core.files_hash() != state["files"]:
            raise Error(
                f"{self._arguments['tokenizer']}: its files are not the ones that were pickled; "
                "restore them, or load the tokenizer anew"
            )
