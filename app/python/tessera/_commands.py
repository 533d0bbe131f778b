"""The body of every function in `tessera.commands`."""

import os
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tessera import _core
from tessera._core import UsageError
from tessera._options import words_of
from tessera._result import Result, parse
from tessera._rows import Rows, parse_lines

_PAGE = "(in memory).html"

# A command that is given none of these would wait for standard input.
_INPUTS = {"files", "text", "mix", "batches", "logits", "hidden"}

# What makes a command print its rows as JSON, and the options that ask for some other text.
_AS_ROWS: dict[str, tuple[dict[str, Any], list[str]]] = {
    "decode": ({"jsonl": True}, ["lines", "columns"]),
    "dump": ({"format": "jsonl"}, []),
    "grep": ({"json": True}, []),
    "vocab": ({"format": "jsonl"}, []),
}


def _call(command: str, keywords: dict[str, Any]) -> tuple[bytes, dict[str, bytes]]:
    return _core.run([command.encode(), *words_of(command, keywords)], ["-", _PAGE])


def _list_rows(command: str, keywords: dict[str, Any]) -> Any:
    as_rows, others = _AS_ROWS[command]
    # A config file may name a format or an output, which these keywords would override.
    wants_text = any(keywords[other] for other in [*others, "config"]) or (
        "format" in as_rows and keywords["format"] not in (None, "jsonl")
    )
    summary, written = _call(command, keywords if wants_text else keywords | as_rows)
    if summary:
        return parse(summary)
    if wants_text:
        return written["-"].decode(errors="replace")
    if "format" not in as_rows:
        return parse_lines(written["-"])

    def view(format: str) -> bytes:
        return _call(command, keywords | {"format": format, "quiet": True})[1]["-"]

    return Rows(parse_lines(written["-"]), view)


def _has_page(command: str, keywords: dict[str, Any]) -> bool:
    """Whether `output` can be a page, which then costs next to nothing."""
    if any(keywords.get(key) for key in ("json", "format", "shard")):
        return False
    if command == "eval":
        return bool(keywords["by"]) or len(words_of(command, {"model": keywords["model"]})) > 1
    return command in ("stats", "compare")


def _in_place_of_output(command: str, keywords: dict[str, Any]) -> dict[str, Any]:
    """Under `json`, a command that would write tokens to standard output refuses to."""
    writes_tokens = command in ("encode", "pack")
    if keywords["config"] is not None:  # It may name the output.
        return {"json": True} if writes_tokens else {}
    if writes_tokens:
        raise UsageError('output: the tokens need a file; name one, as in output="train.bin"')
    return {"output": _PAGE} if _has_page(command, keywords) else {"json": True}


def run(command: str, given: dict[str, Any]) -> Any:
    # A generator could be read only once.
    keywords: dict[str, Any] = {
        key: list(value) if isinstance(value, Iterator) else value for key, value in given.items()
    }
    words_of(command, keywords)  # A wrong value may be why there is no input, as in ids="train.bin".
    inputs = {key: value for key, value in keywords.items() if key in _INPUTS}
    if inputs and keywords["config"] is None and not words_of(command, inputs):
        raise UsageError(f"there is nothing to read; give {' or '.join(inputs)}")
    if keywords["output"] is None:
        if command in _AS_ROWS:
            return _list_rows(command, keywords)
        keywords |= _in_place_of_output(command, keywords)

    summary, written = _call(command, keywords)
    outputs = [os.fsdecode(keywords.get(key) or "") for key in ("output", "debug_file", "per_document")]
    if "-" in outputs:
        sys.stdout.write(written["-"].decode(errors="replace"))
    if not summary:
        return None
    result: Result = parse(summary)
    models = keywords.get("model")
    if isinstance(models, Iterable) and not isinstance(models, str | bytes):
        result.setdefault("models", [Result(result)])  # A list gives a list, however short.
    for path in outputs:
        if path == _PAGE:
            result._page = written[_PAGE].decode
        elif path.endswith((".html", ".htm")):
            result._page = partial(Path(path).absolute().read_text, "utf-8")
    return result
