"""Writes a tiny SentencePiece model, by the field numbers of sentencepiece_model.proto."""

import struct

UNIGRAM, BPE = 1, 2
NORMAL, UNKNOWN, CONTROL = 1, 2, 3
TYPES = {"<unk>": UNKNOWN, "<s>": CONTROL, "</s>": CONTROL}


def nested(number, body):
    return bytes([number << 3 | 2, len(body)]) + body


def sentencepiece_model(pieces, algorithm=UNIGRAM):
    """Each piece scores less than the one before."""
    model = b""
    for index, piece in enumerate(pieces):
        score_and_type = struct.pack("<BfBB", 2 << 3 | 5, -index, 3 << 3, TYPES.get(piece, NORMAL))
        model += nested(1, nested(1, piece.encode()) + score_and_type)
    return model + nested(2, bytes([3 << 3, algorithm]))
