"""Cross-entropy from text and a checkpoint."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

from tessera import _core
from tessera._arguments import Path, items_of
from tessera._core import Error, UsageError
from tessera._options import absolute, word_of, words_of
from tessera._records import Conversation, TrainOn, json_records, rows_in
from tessera._result import Result
from tessera._rows import parse_lines
from tessera._score import Precision
from tessera._tokenizer import Tokenizer

_RECORD_FIELDS = [
    *_core.CONVERSATION_FIELDS,
    "text",
    "context",
    "continuation",
    "choices",
    "label",
    "original_bytes",
    "original_words",
]
_PAGE_TOKENS = 2048


def _path_of(keyword: str, name: Path) -> bytes:
    """It is opened again for a baseline or a chat template, perhaps from another working directory."""
    if (
        not isinstance(name, str | bytes | os.PathLike)
        or not (path := word_of(keyword, absolute(name)))
        or 0 in path
    ):
        raise UsageError(f"{keyword}: {name!r} is not valid; give a path or a hub name")
    return path


def _result_of(fields: dict[str, Any]) -> Result:
    """JSON has no NaN or infinity, and texts in memory have no file."""
    result = Result({name: value for name, value in fields.items() if name not in ("path", "line")})
    for name, value in result.items():
        if value in (None, "inf", "-inf"):
            result[name] = math.nan if value is None else float(value)
    return result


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
        arguments: dict[str, Any] = {"tokenizer": tokenizer if tokenizer == "gpt2" else absolute(tokenizer)}
        if isinstance(tokenizer, Tokenizer):
            arguments = dict(tokenizer._arguments)
            markers = [arguments.pop(key) for key in ("bos", "eos", "bos_id", "eos_id")]
            if any(markers[:2]) or markers[2:] != [None, None]:
                raise Error(
                    "tokenizer: the protocol decides where BOS and EOS go; give one that adds neither"
                )
        if allow_special:
            arguments["allow_special"] = allow_special
        self._name = name
        self._tokenizer_words = words_of("eval", arguments)
        self._core = _core.Model(
            _path_of("name", name),
            b"" if base is None else _path_of("base", base),
            self._tokenizer_words + words_of("eval", {"precision": precision, "threads": threads}),
        )

    def evaluate(
        self,
        texts: Iterable[str | Conversation],
        *,
        baseline: "Model | Path | None" = None,
        window: int | None = None,
        stride: int | None = None,
        last_word: bool = False,
        llama_cpp: bool = False,
        choice_delimiter: str | None = None,
        allow_split_join: bool = False,
        bos_id: int | None = None,
        chat_template: Path | None = None,
        template_arg: Mapping[str, Any] | None = None,
        train_on: TrainOn = "assistant",
    ) -> Result:
        """Scores each text as a document, by default in rolling windows that score every token once.

        The result has `perplexity`, `bits_per_byte` and the other fields of `tessera eval --json`, and
        `per_document`. A notebook shows it as the page of its first 2,048 tokens or so, which are evaluated
        again for that.

        Args:
            texts: Documents, or conversations as for `encode_chats`, whose trained tokens are scored.
            baseline: A `Model`, a model's name, or a saved baseline. It adds `kl`, `delta_nll` and more.
            window: The most tokens that the model sees. The default is its limit, up to 4,096.
            stride: Starts a window every so many tokens, with no BOS token.
            last_word: Scores only each text's last word, as for LAMBADA.
            llama_cpp: Scores as llama-perplexity does: the second half of each window of 512.
            choice_delimiter: In records, what comes between a context and a choice. The default is a space.
            allow_split_join: In records, lets a continuation go on with the last word of its context.
            bos_id: Uses this id as the BOS token.
            chat_template: A Jinja file, or another model whose template to use.
            template_arg: Variables for the template, as in {"enable_thinking": False}.
            train_on: Scores every assistant turn, the last one, or all tokens.
        """
        words = words_of(
            "eval",
            {key: value for key, value in locals().items() if key not in ("self", "texts", "baseline")},
        )
        items = rows_in("texts", texts)
        are_records = not all(isinstance(item, str) for item in items)
        if are_records:
            records = ({"text": item} if isinstance(item, str) else item for item in items)
            items = json_records("texts", records, _RECORD_FIELDS)

        other: _core.Model | bytes | None = None
        if isinstance(baseline, Model):
            if baseline._tokenizer_words not in ([], self._tokenizer_words):
                raise UsageError(
                    "baseline: it has other tokenizer options than the model; give both the same"
                )
            other, baseline = baseline._core, baseline._name
        elif baseline is not None:
            other = _path_of("baseline", baseline)
        name, other_name = os.fsencode(self._name), os.fsencode(baseline or "")

        summary, documents = self._core.evaluate(items, are_records, words, other, [name, other_name], 0)
        result = _result_of(json.loads(summary))
        result.per_document = [_result_of(row) for row in parse_lines(documents)]
        names = [b"The first tokens: " * (result.tokens > _PAGE_TOKENS) + name, other_name]
        result._page = lambda: self._core.evaluate(items, are_records, words, other, names, _PAGE_TOKENS)[
            1
        ].decode()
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
        return self._core.loglikelihood(tuple(pairs), words_of("eval", {"window": window, "bos_id": bos_id}))

    def __repr__(self) -> str:
        return f"tessera.Model({self._name!r})"
