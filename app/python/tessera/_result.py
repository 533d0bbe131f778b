"""The figures of a run."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tessera._display import framed


class Result(dict[str, Any]):
    """The fields that the command prints with --json, as a dict whose keys are attributes too.

    Losses are in nats. A figure with nothing to divide by is NaN, or None from `tessera.commands`, as in the
    JSON. `per_token` and `per_document` are attributes alone, so that the dict holds only the summary.
    """

    tokens: int
    sum_nll: float
    mean_nll: float
    stderr: float
    perplexity: float
    accuracy: float
    loss: float

    per_token: NDArray[np.float32]
    """From `score`: each target's loss, in the targets' shape, and 0 where it does not count."""

    per_document: list["Result"]
    """From `Model.evaluate`: the figures of each text."""

    _page: Callable[[], str] | None = None

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"no field {name!r}; this result has {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __getstate__(self) -> dict[str, Any]:
        """Making the page may take the model or a file, so a copy has none."""
        return {key: value for key, value in vars(self).items() if key != "_page"}

    def _repr_html_(self) -> str | None:
        return None if self._page is None else framed(self._page())


def parse(text: bytes | str) -> Any:
    """JSON, with each object in it as a `Result`."""
    return json.loads(text, object_hook=Result)
