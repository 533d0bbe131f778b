"""Token files as arrays and as datasets."""

import operator
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from tessera import _core
from tessera._arguments import Path
from tessera._batch import labels_of, span_of
from tessera._core import Error, UsageError
from tessera._options import absolute, words_of


class _Index(NamedTuple):
    offsets: NDArray[np.int64]
    unmarked: bytes | None  # a file that does not say where its documents end
    has_other_labels: bool  # that are no mask
    copied_ids: NDArray[np.int32] | None  # where the files cannot be mapped
    trained: NDArray[np.bool_] | None


def _stamp(file: int | bytes) -> tuple[int, int]:
    status = os.stat(file)
    return status.st_size, status.st_mtime_ns


def _changed(path: object) -> Error:
    return Error(f"{path}: has changed since it was opened; open it again")


class _Part(NamedTuple):
    """Ids, or a mask, that lie end to end in a file."""

    path: str
    dtype: np.dtype[Any]
    offset: int
    size: int
    stamp: tuple[int, int]

    @classmethod
    def of(cls, path: bytes, dtype: type[np.generic], offset: int = 0) -> "_Part":
        stamp = _stamp(path)
        size, rest = divmod(stamp[0] - offset, np.dtype(dtype).itemsize)
        if rest:
            raise Error(f"{os.fsdecode(path)}: the file ends within an id; check dtype, and that it is whole")
        return cls(os.fsdecode(path), np.dtype(dtype), offset, size, stamp)

    def mapped(self) -> NDArray[Any]:
        if self.size == 0:
            return np.empty(0, self.dtype)
        return np.memmap(self.path, self.dtype, "r", self.offset, self.size).view(np.ndarray)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        """A mapping keeps its file open, and a set may have more files than can be."""
        start, stop = max(start, 0), min(stop, self.size)
        with open(self.path, "rb") as file:
            if _stamp(file.fileno()) != self.stamp:
                raise _changed(self.path)
            return np.fromfile(
                file, self.dtype, stop - start, offset=self.offset + start * self.dtype.itemsize
            )


def _anchored(path: Any) -> Any:
    """A numbered set and a Megatron pair are named by a path that is no file."""
    if isinstance(path, str | os.PathLike):
        for ending in (".manifest.json", ".idx"):
            if os.path.exists(os.fsdecode(path) + ending):
                return os.path.join(os.getcwd(), path)
    return absolute(path)


class TokenFile:
    """Any token file that the commands read, or a numbered set, a folder or a list of them.

    `file[i]` is document i as a new array of int64, so this is a PyTorch dataset as it stands, in forked and
    spawned workers too. The first use of a document reads the file once, to find them all. Ids that cannot be
    mapped where they lie, as in Parquet or between padding, are then copied to a nameless file in $TMPDIR.

    Args:
        path: The files.
        format: Their format, where content and name do not tell.
        dtype: The width of bare ids that have no manifest.
        bos_id: For a file that does not record its documents: one begins with each token of this id.
        eos_id: The same, where one ends with each.
        glob: In folders, reads only files that match.
        dataset_split: Of a dataset, reads this split.
        dataset_config: Of a dataset, reads this config.
    """

    def __init__(
        self,
        path: Path | Iterable[Path],
        *,
        format: str | None = None,
        dtype: Literal["u16", "u32", "i64"] | None = None,
        bos_id: int | None = None,
        eos_id: int | None = None,
        glob: str | Iterable[str] | None = None,
        dataset_split: str | None = None,
        dataset_config: str | None = None,
    ) -> None:
        if bos_id is not None and eos_id is not None:
            raise UsageError("bos_id and eos_id each say where documents end; give one of them")
        if not 0 <= operator.index(bos_id or eos_id or 0) < 2**31:
            raise UsageError(f"{bos_id or eos_id} is no token; give a bos_id or an eos_id from 0")
        paths = [path] if isinstance(path, str | bytes) or not isinstance(path, Iterable) else path
        self._paths = [_anchored(each) for each in paths]
        self._markers = bos_id, eos_id
        choice = {"glob": glob, "dataset_split": dataset_split, "dataset_config": dataset_config}
        self._words = words_of("decode", {"files": self._paths, "format": format, "dtype": dtype, **choice})
        self._open()

    def _open(self) -> None:
        self._core = _core.TokenFiles(self._words)
        stored = self._core.stored_ids()
        self._stamps = list(map(_stamp, self._core.files()))
        self._parts = [
            _Part.of(path, np.uint16 if size == 2 else np.int32, offset)
            for path, offset, size in stored or []
        ]
        self._starts = np.cumsum([0, *(part.size for part in self._parts)])

    def _check_unchanged(self) -> None:
        if self._stamps != list(map(_stamp, self._core.files())):
            raise _changed(self._paths[0])

    @cached_property
    def _index(self) -> _Index:
        self._check_unchanged()
        offsets, unmarked, has_other_labels, ids, trained = self._core.scan(not self._parts, *self._markers)
        return _Index(
            offsets.view(np.int64),
            unmarked if self._markers == (None, None) else None,
            has_other_labels,
            None if ids is None else _Part.of(ids, np.int32).mapped(),
            None if trained is None else _Part.of(trained, np.bool_).mapped(),
        )

    @cached_property
    def ids(self) -> NDArray[np.uint16 | np.int32]:
        """All the ids, end to end. It is a mapped array, but for several binary files, which it joins in
        memory."""
        if not self._parts:
            return np.empty(0, np.int32) if self._index.copied_ids is None else self._index.copied_ids
        self._check_unchanged()
        if len(self._parts) == 1:
            return self._parts[0].mapped()
        return np.concatenate([part.read(0, part.size) for part in self._parts])

    @property
    def offsets(self) -> NDArray[np.int64]:
        """Where each document begins in `ids`, and then where the last ends."""
        if self._index.unmarked is not None:
            raise Error(
                f"{os.fsdecode(self._index.unmarked)}: does not say where its documents end; "
                "give eos_id or bos_id, or use .ids"
            )
        return self._index.offsets

    @property
    def trained(self) -> NDArray[np.bool_] | None:
        """A bool for each of `ids`: whether it is predicted in training. None if there are no labels."""
        return self._index.trained

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: SupportsIndex) -> NDArray[np.int64]:
        span = span_of(self.offsets, index)
        if len(self._parts) <= 1:
            return self.ids[span].astype(np.int64)
        # A document may go on from one file of a set to the next.
        first, last = np.searchsorted(self._starts, [span.start, span.stop - 1], "right") - 1
        pieces = [
            self._parts[part].read(span.start - self._starts[part], span.stop - self._starts[part])
            for part in range(first, last + 1)
        ]
        return np.concatenate([np.empty(0, np.int64), *pieces])

    def __iter__(self) -> Iterator[NDArray[np.int64]]:
        return map(self.__getitem__, range(len(self)))

    def labels(self, index: SupportsIndex) -> NDArray[np.int64]:
        """`file[index]` with -100 for each token that is not trained. They are unshifted, as transformers
        takes them."""
        if self._index.has_other_labels:
            raise Error(
                f"{self._paths[0]}: its labels do not say which ids are trained; read them with datasets"
            )
        return labels_of(self[index], self.trained, span_of(self.offsets, index))

    def __repr__(self) -> str:
        return f"tessera.TokenFile({self._paths[0] if len(self._paths) == 1 else self._paths!r})"

    # A copy maps the files again. It gets the offsets too, if that spares it reading them.
    def __getstate__(self) -> dict[str, Any]:
        attributes = {
            key: value for key, value in vars(self).items() if key not in ("_core", "_parts", "ids")
        }
        if "_index" in attributes and (not self._parts or self.trained is not None):
            del attributes["_index"]
        return {"version": 1, "attributes": attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] != 1:
            raise Error("a later release of Tessera pickled this token file; upgrade")
        vars(self).update(state["attributes"])
        self._open()
        self._stamps = state["attributes"]["_stamps"]
        self._check_unchanged()
