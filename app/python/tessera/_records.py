"""Columns of tables, and conversations as the JSON records that the engines read."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from tessera._arguments import items_of
from tessera._core import Error

Conversation: TypeAlias = Sequence[Mapping[str, Any]] | Mapping[str, Any]  # its messages, or a whole record
TrainOn: TypeAlias = Literal["assistant", "last", "all"]


def arrow_column(values: Any) -> Any:
    """What exports `values` through Arrow's C data interface, or None."""
    datasets = sys.modules.get("datasets")  # Whoever has one of its columns has imported it.
    if datasets is not None and isinstance(values, getattr(datasets, "Column", ())):
        table = values.source
        # A transform or a nested field makes its values on the way out.
        if not isinstance(table, datasets.Dataset) or table.format["type"] == "custom":
            return None
        return table.with_format("arrow", columns=[values.column_name])[:].column(0)
    if hasattr(values, "iloc") and getattr(getattr(values, "dtype", None), "storage", None) != "pyarrow":
        return None  # pandas would first convert it, and need pyarrow for that
    return values if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__") else None


def rows_in(name: str, values: Iterable[Any]) -> tuple[Any, ...]:
    """Iterating over pyarrow's objects would give its own scalars."""
    return items_of(name, values.to_pylist() if hasattr(values, "to_pylist") else values)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):  # as pandas holds the lists of a Parquet file
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"JSON has no {type(value).__name__}")


to_json = json.JSONEncoder(ensure_ascii=False, default=_plain).encode


def json_records(name: str, items: Iterable[Any], fields: Iterable[str]) -> tuple[str, ...]:
    """Of a record only `fields` are taken, since its other columns may hold anything."""
    records = []
    for index, item in enumerate(items):
        if isinstance(item, list | tuple | np.ndarray):
            record = {"messages": item}
        elif not isinstance(item, Mapping):
            raise Error(f"{name}[{index}]: is {type(item).__name__}; give a list of messages, or a record")
        elif not (record := {field: item[field] for field in fields if field in item}):
            hint = "put the conversation in a list" if "role" in item else 'give a record with "messages"'
            raise Error(f"{name}[{index}]: has only the fields {list(item)!r:.200}; {hint}")
        try:
            records.append(to_json(record))
        except (TypeError, ValueError) as error:
            raise Error(f"{name}[{index}]: {error}; give strings, numbers, lists and dicts") from None
    return tuple(records)
