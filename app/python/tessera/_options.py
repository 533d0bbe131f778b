"""Keywords as the words of a command line, by the commands' own tables of options."""

import json
import numbers
import os
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from tessera import _core
from tessera._core import UsageError


class Option(NamedTuple):
    name: str  # "--bad-records", or "FILE" for a positional one
    value_name: str
    is_flag: bool
    takes_many: bool


@cache
def table_of(command: str) -> dict[str, Option]:
    return {keyword: Option(*fields) for keyword, fields in _core.tables()[command].items()}


def _refuse(keyword: str, value: object, wanted: str) -> UsageError:
    return UsageError(f"{keyword}: {value!r:.80} is not valid; give {wanted}")


def word_of(keyword: str, value: object) -> bytes:
    """One path, string or number."""
    if isinstance(value, os.PathLike):
        # pathlib drops the "./" that tells a folder called gpt2 from the built-in tokenizer.
        return b"./gpt2" if (path := os.fsencode(value)) == b"gpt2" else path
    if isinstance(value, str | bytes):
        return os.fsencode(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise _refuse(keyword, value, "a string, a path or a number")
    is_whole = isinstance(value, numbers.Integral) or float(value).is_integer()
    return str(int(value) if is_whole else float(value)).encode()  # type: ignore[call-overload]


def _values_of(keyword: str, option: Option, value: Any) -> list[bytes]:
    if isinstance(value, str | bytes | os.PathLike) or not isinstance(value, Iterable):
        return [word_of(keyword, value)]
    if isinstance(value, Mapping):
        if option.value_name == "NAME=VALUE":
            return [f"{name}={json.dumps(each)}".encode() for name, each in value.items()]
        pairs = [(word_of(keyword, key), word_of(keyword, each)) for key, each in value.items()]
        if option.value_name == "TEXT=ID":
            return [text + b"=" + number for text, number in pairs]
        if option.value_name == "W:PATH":
            return [share + b":" + path for path, share in pairs]
        raise _refuse(keyword, value, "a value or a list, not a dict")
    if option.value_name == "A-B" and isinstance(value, range) and value.step == 1:
        return [b"%d-%d" % (value.start, value.stop - 1)]
    words = [word_of(keyword, each) for each in value]
    if option.takes_many:
        return words
    if separator := {"I/N": b"/", "J/K": b"/", "A,B": b","}.get(option.value_name):
        return [separator.join(words)]
    raise _refuse(keyword, value, "one value")


def words_of(command: str, keywords: Mapping[str, Any]) -> list[bytes]:
    """None stands for an option that is not given."""
    options: list[bytes] = []
    positional: list[bytes] = []
    for keyword, value in keywords.items():
        if value is None:
            continue
        option = table_of(command)[keyword]
        if option.is_flag:
            if value not in (True, False):
                raise _refuse(keyword, value, f"True or False, as in {keyword}=True")
            options.append(option.name.encode() + (b"" if value else b"=false"))
            continue
        values = _values_of(keyword, option, value)
        if option.value_name != "STRING" and any(b"\0" in each for each in values):
            raise _refuse(keyword, value, "it without the NUL")
        if option.name.startswith("-"):
            options += [option.name.encode() + b"=" + each for each in values]
        elif values:
            positional += values
        else:  # most likely a glob that matched nothing
            raise UsageError(f"{keyword}: the list is empty; give at least one")
    return [*options, b"--", *positional] if positional else options


def absolute(name: Any) -> Any:
    """A file or a folder as it can be found from any working directory. A hub's name stays as it is."""
    is_path = isinstance(name, str | bytes | os.PathLike) and os.path.exists(name)
    return os.path.join(os.getcwd(), os.fsdecode(name)) if is_path else name
