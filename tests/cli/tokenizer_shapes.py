"""Tiny tokenizers with the steps of the published ones, and texts that are hard for them.

After a change here, run tools/generate/tokenizer-cases to record what the references give.
"""

import base64
import hashlib
import json
import random
import struct

from sentencepiece_file import BPE, BYTE_PIECES, UNIGRAM, charsmap, nested, number, sentencepiece_model

EXAMPLE = "The  cät's 000 猫🦉"
ATOMS = [
    *" " * 12, *"\n\n\t'0ateT.,></#", "  ", " " * 9, "\r\n", "the", " the", " The", "cat", "000", "ing",
    "> </", "n't", *"▁äéİΣ猫の。🦉ªﬁ¨\u0301\u0323\u200b\u00a0\u3000\ufffd\x1c\u302e\U0001d165\u0958", "क्",
    "<s>", "</s>", "<user>", "<0x41>", "[L]", "[R]", "[SEP]", "s", "``",
]  # fmt: skip
CHARSMAP = charsmap(
    {
        "\n": " ",
        "\r": " ",
        "\u00a0": " ",
        "\u200b": "",
        "ª": "a",
        "ﬁ": "fi",
        "¨": " \u0308",
        "e\u0301": "é",
        "\u0958": "क",
    }
)

CHARACTERS = [*"▁Tthecasing0'.,<>/éの\u0301"]
MERGES = [
    *[("▁", "▁"), ("▁▁", "▁▁"), ("▁▁", "▁"), ("t", "h"), ("▁", "th"), ("▁th", "e"), ("h", "e"), ("a", "t")],
    *[("▁", "c"), ("▁c", "at"), ("0", "0"), ("i", "n"), ("in", "g"), ("<", "/"), ("▁", "</"), ("の", "の")],
]
PIECES = ["<unk>", "<s>", "</s>", *CHARACTERS, *(left + right for left, right in MERGES)]
WORDS = [piece for piece in PIECES if "▁" not in piece[1:]]
# Single precision, as in a converted file, so that 0 00 and 00 0 tie but for rounding.
SCORES = [0.0] * 3 + [
    struct.unpack("f", struct.pack("f", -7 - i * 37 % 11 / 1.3))[0] for i in range(len(WORDS) - 3)
]


def step(kind, **settings):
    return {"type": kind, **settings}


def replace(pattern, content, kind="String"):
    return step("Replace", pattern={kind: pattern}, content=content)


def metaspace(scheme, split):
    return step("Metaspace", replacement="▁", prepend_scheme=scheme, split=split)


def added(text, *flags):
    names = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return {"id": 0, "content": text, **{name: name in flags for name in names}}


def tokenizer(model, normalizers, pre_tokenizers, decoders, *tokens):
    return {
        "added_tokens": [added(text, "special") for text in PIECES[:3]] + list(tokens),
        "normalizer": step("Sequence", normalizers=normalizers),
        "pre_tokenizer": step("Sequence", pretokenizers=pre_tokenizers),
        "decoder": step("Sequence", decoders=decoders) if decoders else None,
        "model": model,
    }


def bpe(merges=(), **settings):
    pieces = [*PIECES, *BYTE_PIECES, *(left + right for left, right in merges)]
    vocab = {piece: index for index, piece in enumerate(pieces)}
    defaults = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    return step("BPE", vocab=vocab, merges=[*MERGES, *merges], **defaults | settings)


def unigram(*more, **settings):
    return step(
        "Unigram",
        unk_id=0,
        vocab=[*zip(WORDS, SCORES, strict=True), *((piece, 0) for piece in more)],
        **settings,
    )


def bert(lowercase):
    words = [
        *PIECES[:3],
        "[SEP]",
        *"aAtTeiσ0'.,#猫。é",
        "the",
        "The",
        "cat",
        "n",
        *("##" + end for end in [*"atseé0\u302e\U0001d165", "ing", "00"]),
    ]
    settings = {"unk_token": "<unk>", "continuing_subword_prefix": "##", "max_input_chars_per_word": 9}
    return tokenizer(
        step("WordPiece", vocab={word: index for index, word in enumerate(words)}, **settings),
        [
            step(
                "BertNormalizer",
                clean_text=True,
                handle_chinese_chars=True,
                strip_accents=None,
                lowercase=lowercase,
            )
        ],
        [step("BertPreTokenizer")],
        [step("WordPiece", prefix="##", cleanup=True)],
        added("[SEP]", "special"),
    )


def json_shapes():
    marks, prefix = replace(" ", "▁"), step("Prepend", prepend="▁")
    fuse = [replace("▁", " "), step("ByteFallback"), step("Fuse")]
    strip = [*fuse, step("Strip", content=" ", start=1, stop=0)]
    precompiled = step("Precompiled", precompiled_charsmap=base64.b64encode(CHARSMAP).decode())
    words, always = step("WhitespaceSplit"), metaspace("always", True)
    on_space = step("Split", pattern={"String": " "}, behavior="MergedWithPrevious", invert=False)
    xlnet = [replace("``", "'"), step("NFKD"), step("StripAccents"), step("Lowercase"), precompiled]
    converted = [
        precompiled,
        step("Strip", strip_left=False, strip_right=True),
        replace(" {2,}", "▁", "Regex"),
    ]
    digits = step("Digits", individual_digits=True)
    return {
        "llama2": tokenizer(bpe(), [prefix, marks], [], strip),
        "mistral": tokenizer(bpe(), [], [metaspace("first", False)], strip),
        "phi3": tokenizer(
            bpe(), [prefix, marks], [], strip, added("[R]", "rstrip", "special"), added("[L]", "normalized")
        ),
        "gemma": tokenizer(bpe([(">", "▁</")]), [marks], [on_space], fuse, added("\n\n")),
        "bpe-unknown": tokenizer(bpe(byte_fallback=False), [step("NFKC")], [digits, always], [always]),
        "bpe-dropping": tokenizer(
            bpe(byte_fallback=False, unk_token=None), [], [metaspace("never", False)], None
        ),
        "t5": tokenizer(
            unigram(), [precompiled], [words, always], [always], added("[L]", "lstrip", "special")
        ),
        "xlnet": tokenizer(unigram(), [*xlnet, replace(" {2,}", " ", "Regex")], [words, always], [always]),
        "unigram-converted": tokenizer(unigram(), converted, [always], [always]),
        "unigram-bytes": tokenizer(
            unigram(*BYTE_PIECES, byte_fallback=True), [step("NFD")], [metaspace("first", False)], strip
        ),
        "bert-uncased": bert(True),
        "bert-cased": bert(False),
    }


def model_shapes():
    pieces = [*PIECES, "<user>", *BYTE_PIECES]
    # Llama 2's runs of spaces all have one score.
    scores = [-1e9 if piece.startswith("▁▁") else -index for index, piece in enumerate(pieces)]
    return {
        "llama2.model": sentencepiece_model(pieces, BPE, scores, number(4, 0)),
        "bpe-normalizing.model": sentencepiece_model(PIECES, BPE, normalizer=nested(2, CHARSMAP)),
        "t5.model": sentencepiece_model(WORDS, UNIGRAM, SCORES, nested(2, CHARSMAP)),
        "library.model": sentencepiece_model([*WORDS, "<user>"], UNIGRAM, [*SCORES, 0], nested(2, CHARSMAP)),
    }


SHAPES = {name: json.dumps(shape).encode() for name, shape in json_shapes().items()} | model_shapes()


def texts():
    """Many short ones, and last a long one."""
    chooser = random.Random(1)
    sizes = [chooser.randrange(30) for _ in range(1500)] + [25000]
    return ["".join(chooser.choices(ATOMS, k=size)) for size in sizes]


def digest(values):
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]
