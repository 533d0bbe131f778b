"""What `Tokenizer.dump` returns."""

import html
import json
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from tessera._tokenizer import Tokenizer


def rows_of(text: str, jsonl: bytes) -> list[dict[str, Any]]:
    """A token that holds a part of a character gets the offsets of all of it."""
    data = np.frombuffer(text.encode() + b"\0", np.uint8)
    starts = np.flatnonzero(data & 0xC0 != 0x80)  # of each character, and the text's end
    rows: list[dict[str, Any]] = json.loads(b"[%s]" % b",".join(jsonl.splitlines()))
    firsts = np.searchsorted(starts, [row["start"] for row in rows], "right") - 1
    ends = np.searchsorted(starts, [row["end"] for row in rows], "left")
    for row, first, end in zip(rows, firsts.tolist(), ends.tolist(), strict=True):
        del row["doc"]
        row.update(char_start=first, char_end=end)
    return rows


class Rows(list[dict[str, Any]]):
    """A list that shows itself through the command's own views, until it is changed."""

    def __init__(self, rows: list[dict[str, Any]], tokenizer: "Tokenizer", text: str) -> None:
        super().__init__(rows)
        self._tokenizer = tokenizer
        self._text = text
        self._original = [dict(row) for row in rows]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle is a plain list, which needs neither this class nor the tokenizer's files."""
        return list, (list(self),)

    def __repr__(self) -> str:
        if self != self._original:
            return super().__repr__()
        return self._tokenizer._core.dump(self._text, ".txt").decode().rstrip("\n")

    def _repr_html_(self) -> str | None:
        """The page has styles and scripts of its own, so it gets a frame that cannot reach the notebook."""
        if self != self._original:
            return None
        page = html.escape(self._tokenizer._core.dump(self._text, ".html").decode())
        style = "width:100%;height:26rem;border:0"
        return f'<iframe sandbox="allow-scripts" srcdoc="{page}" style="{style}"></iframe>'
