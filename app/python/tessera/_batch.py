"""The ids of many documents, end to end."""

import operator
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

IGNORED = -100


def span_of(offsets: NDArray[np.int64], index: SupportsIndex) -> slice:
    document = range(len(offsets) - 1)[operator.index(index)]
    return slice(int(offsets[document]), int(offsets[document + 1]))


def labels_of(ids: NDArray[Any], trained: NDArray[np.bool_] | None, span: slice) -> NDArray[np.int64]:
    """`ids` are those in `span`."""
    labels = ids.astype(np.int64)
    if trained is not None:
        labels[~trained[span]] = IGNORED
    return labels


class Batch:
    """The ids of many texts or conversations. `batch[i]` is a view of the ids of number i.

    Attributes:
        ids: All the ids, end to end, as int32.
        offsets: Where each one's ids begin, and then where the last end, as int64.
        trained: For conversations, a bool for each of `ids`: whether it is predicted in training. Else None.
    """

    trained: NDArray[np.bool_] | None = None

    def __init__(
        self, ids: NDArray[np.int32], offsets: NDArray[np.int64], trained: NDArray[np.bool_] | None = None
    ) -> None:
        self.ids = ids
        self.offsets = offsets.view(np.int64)  # They come as NumPy's other 64-bit type, longlong.
        self.trained = trained

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: SupportsIndex) -> NDArray[np.int32]:
        return self.ids[span_of(self.offsets, index)]

    def __iter__(self) -> Iterator[NDArray[np.int32]]:
        return (self.ids[start:end] for start, end in pairwise(self.offsets.tolist()))

    def labels(self, index: SupportsIndex) -> NDArray[np.int64]:
        """`batch[index]` with -100 for each token that is not trained. They are unshifted, as transformers
        takes them."""
        return labels_of(self[index], self.trained, span_of(self.offsets, index))

    def __repr__(self) -> str:
        things = "texts" if self.trained is None else "conversations"
        return f"<tessera.Batch of {len(self):,} {things} and {len(self.ids):,} tokens>"
