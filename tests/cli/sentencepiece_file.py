"""Writes a tiny SentencePiece model, by the field numbers of sentencepiece_model.proto."""

import struct

UNIGRAM, BPE, WORD = 1, 2, 3
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, BYTE = 1, 2, 3, 4, 6
BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]
TYPES = {"<unk>": UNKNOWN, "<s>": CONTROL, "</s>": CONTROL, "<user>": USER_DEFINED}
TYPES |= dict.fromkeys(BYTE_PIECES, BYTE)


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def number(field, value):
    return varint(field << 3) + varint(value)


def nested(field, body):
    return varint(field << 3 | 2) + varint(len(body)) + body


def sentencepiece_model(pieces, algorithm=UNIGRAM, scores=None, normalizer=b""):
    """Unless `scores` are given, each piece scores less than the one before."""
    model = b""
    for index, piece in enumerate(pieces):
        score = struct.pack("<Bf", 2 << 3 | 5, scores[index] if scores else -index)
        model += nested(1, nested(1, piece.encode()) + score + number(3, TYPES.get(piece, NORMAL)))
    model += nested(2, number(3, algorithm) + (number(35, 1) if BYTE_PIECES[0] in pieces else b""))
    return model + (nested(3, normalizer) if normalizer else b"")


def charsmap(rules):
    """A double array in which each node has a block of 256 units for its children, then the replacements."""
    keys = {key.encode(): value.encode() for key, value in rules.items()}
    nodes = sorted({key[:size] for key in keys for size in range(len(key) + 1)})
    blocks = {node: 256 * (index + 1) for index, node in enumerate(nodes)}
    units, replacements = [0] * (256 * (len(nodes) + 1)), b""
    for node, block in blocks.items():
        at, label = (blocks[node[:-1]] ^ node[-1], node[-1]) if node else (0, 0)
        units[at] = (at ^ block) << 10 | (node in keys) << 8 | label
        if node in keys:
            units[block] = 1 << 31 | len(replacements)
            replacements += keys[node] + b"\0"
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + replacements
