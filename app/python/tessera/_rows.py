"""Rows that show themselves as the command would."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tessera._display import framed
from tessera._result import parse


def parse_lines(jsonl: bytes) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = parse(b"[%s]" % b",".join(jsonl.splitlines()))
    return rows


def rows_of(text: str, jsonl: bytes) -> list[dict[str, Any]]:
    """A token that holds a part of a character gets the offsets of all of it."""
    data = np.frombuffer(text.encode() + b"\0", np.uint8)
    starts = np.flatnonzero(data & 0xC0 != 0x80)  # of each character, and the text's end
    rows = parse_lines(jsonl)
    firsts = np.searchsorted(starts, [row["start"] for row in rows], "right") - 1
    ends = np.searchsorted(starts, [row["end"] for row in rows], "left")
    for row, first, end in zip(rows, firsts.tolist(), ends.tolist(), strict=True):
        del row["doc"]
        row.update(char_start=first, char_end=end)
    return rows


class Rows(list[dict[str, Any]]):
    """A list that shows itself through the command's own views, until it is changed."""

    def __init__(self, rows: list[dict[str, Any]], view: Callable[[str], bytes]) -> None:
        """`view` is given "table" or "html"."""
        super().__init__(rows)
        self._view = view
        self._original = [dict(row) for row in rows]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle is a plain list, which needs neither this class nor the tokenizer's files."""
        return list, ([dict(row) for row in self],)

    def __repr__(self) -> str:
        if self != self._original:
            return super().__repr__()
        return self._view("table").decode().rstrip("\n")

    def _repr_html_(self) -> str | None:
        return framed(self._view("html").decode()) if self == self._original else None
