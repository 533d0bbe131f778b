"""The figures of a run."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Result(dict[str, Any]):
    """The fields that the command prints with --json, as a dict whose keys are attributes too.

    Losses are in nats. A figure with nothing to divide by is NaN. `per_token` and `per_document` are
    attributes alone, so that the dict holds only the summary.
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

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"no field {name!r}; this result has {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]
