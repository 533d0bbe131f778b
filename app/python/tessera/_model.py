"""Cross-entropy from text and a checkpoint."""

import os
from collections.abc import Iterable
from typing import Any

from tessera import _core
from tessera._arguments import Path, items_of
from tessera._core import Error
from tessera._result import Result
from tessera._score import Precision
from tessera._tokenizer import Tokenizer


class Model:
    """Evaluates a checkpoint on the CPU, as `tessera eval` does. Threads may share one, and take turns.

    Args:
        name: A checkpoint's or a LoRA adapter's folder, a GGUF file, or a name in the local Hugging Face
            cache. Nothing is downloaded.
        base: The model that a LoRA adapter is applied to, in place of the one that it names.
        tokenizer: A `Tokenizer` or its name, in place of the model's own.
        allow_special: Turns special-token text into its id, as the output of a chat template needs.
        precision: "auto" is the fastest arithmetic within 2e-3 nats a token, and "f32" is within 5e-4.
            "i16" and "bf16" round the layers' products too.
        threads: The default is all cores. It never changes a result.
    """

    def __init__(
        self,
        name: Path,
        *,
        base: Path | None = None,
        tokenizer: Tokenizer | Path | None = None,
        allow_special: bool = False,
        precision: Precision = "auto",
        threads: int | None = None,
    ) -> None:
        if name is None:
            raise Error("the model's name is None; give a path or a hub name")
        arguments: dict[str, Any] = {"tokenizer": tokenizer}
        if isinstance(tokenizer, Tokenizer):
            arguments = dict(tokenizer._arguments)
            if (
                arguments["bos"]
                or arguments["eos"]
                or (arguments["bos_id"], arguments["eos_id"]) != (None, None)
            ):
                raise Error(
                    "tokenizer: the protocol decides where BOS and EOS go; give one that adds neither"
                )
        if allow_special:
            arguments["allow_special"] = allow_special
        self._name = name
        self._core = _core.Model(
            {**arguments, "model": name, "base": base, "precision": precision, "threads": threads}
        )

    def evaluate(
        self,
        texts: Iterable[str],
        *,
        window: int | None = None,
        stride: int | None = None,
        last_word: bool = False,
        llama_cpp: bool = False,
        bos_id: int | None = None,
    ) -> Result:
        """Scores each text as a document, by default in rolling windows that score every token once.

        The result has `perplexity`, `bits_per_byte` and the other fields of `tessera eval --json`, and
        `per_document`.

        Args:
            texts: The documents.
            window: The most tokens that the model sees. The default is its limit, up to 4,096.
            stride: Starts a window every so many tokens, with no BOS token.
            last_word: Scores only each text's last word, as for LAMBADA.
            llama_cpp: Scores as llama-perplexity does: the second half of each window of 512.
            bos_id: Uses this id as the BOS token.
        """
        protocol = {"stride": stride, "last_word": last_word, "llama_cpp": llama_cpp}
        summary, documents = self._core.evaluate(
            items_of("texts", texts), {"window": window, "bos_id": bos_id, **protocol}
        )
        result = Result(summary, model=os.fsdecode(self._name))
        result.per_document = [Result(doc=doc, **fields) for doc, fields in enumerate(documents)]
        return result

    def loglikelihood(
        self, requests: Iterable[tuple[str, str]], *, window: int | None = None, bos_id: int | None = None
    ) -> list[tuple[float, bool]]:
        """For each (context, continuation), the log-probability of the continuation, and whether greedy
        decoding would give it.

        The space between the two belongs to the continuation. A context that does not fit the window loses
        its oldest tokens. Requests that begin alike compute that beginning once, so give many at a time.
        """
        pairs = []
        for index, request in enumerate(items_of("requests", requests)):
            if not isinstance(request, tuple | list) or len(request) != 2:
                raise Error(f"requests[{index}]: is not a pair; give a list of (context, continuation)")
            pairs.append((request[0], request[1]))
        return self._core.loglikelihood(tuple(pairs), {"window": window, "bos_id": bos_id})

    def __repr__(self) -> str:
        return f"tessera.Model({self._name!r})"
