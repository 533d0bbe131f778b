"""GPT-2's tokenizer, written plainly, for expected ids that owe nothing to the product's code."""

import functools
import re
import unicodedata

from support import ROOT

EOS = 50256

# The split pattern runs on a copy of the text in which each wide character is an ASCII one of its class.
PATTERN = re.compile(r"'(?:[sdmt]|ll|ve|re)| ?[A-Za-z]+| ?[0-9]+| ?[^\sA-Za-z0-9]+|\s+(?!\S)|\s+", re.ASCII)


def stand_in(character):
    if character.isascii():
        return character
    return "\t" if character.isspace() else {"L": "x", "N": "0"}.get(unicodedata.category(character)[0], "!")


@functools.cache
def vocabulary():
    """The id of each token's bytes, and the rank of each pair that merges."""
    shown = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in shown]
    byte_of = {chr(byte): byte for byte in shown} | {chr(256 + i): byte for i, byte in enumerate(hidden)}
    lines = next((ROOT / "data").rglob("merges.txt")).read_text("utf-8").splitlines()[1:]
    pairs = [tuple(bytes(byte_of[c] for c in half) for half in line.split(" ")) for line in lines]
    tokens = [bytes([byte]) for byte in shown + hidden] + [left + right for left, right in pairs]
    return {token: i for i, token in enumerate(tokens)}, {pair: i for i, pair in enumerate(pairs)}


@functools.cache
def merge(piece):
    ranks = vocabulary()[1]
    parts = [bytes([byte]) for byte in piece]
    while found := [
        (ranks[pair], i) for i, pair in enumerate(zip(parts, parts[1:], strict=False)) if pair in ranks
    ]:
        i = min(found)[1]
        parts[i : i + 2] = [parts[i] + parts[i + 1]]
    return parts


def tokens_of(text):
    """The bytes of each token. Bytes that are not UTF-8 count as punctuation."""
    if isinstance(text, bytes):
        text = text.decode("utf-8", "surrogateescape")
    spans = (match.span() for match in PATTERN.finditer("".join(map(stand_in, text))))
    return [
        token for start, end in spans for token in merge(text[start:end].encode("utf-8", "surrogateescape"))
    ]


def ids_of(text):
    return [vocabulary()[0][token] for token in tokens_of(text)]


def id_lines(documents):
    """The `ids` format of these texts."""
    return "".join(" ".join(map(str, ids_of(text))) + "\n" for text in documents).encode()
