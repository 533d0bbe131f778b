"""`compare`: its rows and its metrics."""

import csv
import json
import random
from collections import Counter

import numpy as np
import pytest
from support import refused, tessera


def files(folder, **sequences):
    """Writes a token file for each keyword, and returns the options that name them."""
    for name, rows in sequences.items():
        (folder / name).write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    return [word for name in sequences for word in (f"--{name}", folder / name)]


def noisy_pairs(seed):
    generator = random.Random(seed)
    targets = [[generator.randrange(12) for _ in range(generator.randrange(15))] for _ in range(200)]
    copies = [0, 1, 1, 1, 1, 1, 1, 1, 1 + seed]  # so that predictions are too short, or too long
    return [[t for t in target for _ in range(generator.choice(copies))] for target in targets], targets


def pair_f1(prediction, target):
    shared = (Counter(prediction) & Counter(target)).total()
    if not shared:
        return float(prediction == target)
    precision, recall = shared / len(prediction), shared / len(target)
    return 2 * precision * recall / (precision + recall)


# From sacrebleu 2.6.0: corpus_bleu(..., tokenize="none", smooth_method="none") on the ids as words.
@pytest.mark.parametrize(
    ("seed", "bleu"), [(0, 78.85305887394443), (1, 69.1004615872328), (2, 61.26000026517174)]
)
def test_metrics(seed, bleu, tmp_path):
    predictions, targets = noisy_pairs(seed)
    summary = json.loads(
        tessera("compare", *files(tmp_path, predictions=predictions, targets=targets), "--json")
    )
    assert summary == pytest.approx(
        {
            "documents": 200,
            "exact_match": 100 * np.mean([p == t for p, t in zip(predictions, targets, strict=True)]),
            "token_f1": 100 * np.mean(list(map(pair_f1, predictions, targets))),
            "bleu": bleu,
        },
        rel=1e-12,
    )


def test_metrics_at_the_edges(tmp_path):
    def summary(rows):
        return json.loads(tessera("compare", *files(tmp_path, predictions=rows, targets=rows), "--json"))

    assert summary([[1, 2, 3]]) == {"documents": 1, "exact_match": 100, "token_f1": 100, "bleu": 0}
    assert summary([[1, 2, 3, 4]])["bleu"] == 100
    assert summary([]) == {"documents": 0, "exact_match": None, "token_f1": None, "bleu": None}


def test_rows_with_labels_and_padding(tmp_path):
    (tmp_path / "labels").write_text("[IN:A\n]\n")
    np.save(
        tmp_path / "p.npy",
        [[50257, 6342, 50258, 70000], [50257, 6342, 70000, 70000], [50256, 995, 70000, -100]],
    )
    targets = [[50257, 6342, 50258, -100], [50257, 6342, 50258], [-100, 995]]
    args = ["--predictions", tmp_path / "p.npy", "--labels", tmp_path / "labels", "--pad-id", 70000]
    args += files(tmp_path, targets=targets, sources=[[6342], [163, 234, 104], []])
    summary = tessera("compare", *args, "-o", tmp_path / "out.jsonl").decode()
    assert "33.33" in summary
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert list(rows[0]) == ["doc_index", "raw_input", "predictions", "targets", "match", "first_difference"]
    assert [list(row.values()) for row in rows] == [
        [0, "Paris", "[IN:A Paris ]", "[IN:A Paris ]", True, None],
        [1, "猫", "[IN:A Paris", "[IN:A Paris ]", False, 2],
        [2, "", "<|endoftext|>world", "<-100>world", False, 0],
    ]
    wrong = tessera("compare", *args, "--mismatches", "-f", "jsonl").splitlines()
    assert list(map(json.loads, wrong)) == rows[1:]
    assert json.loads(tessera("compare", *args, "--mismatches", "--json"))["documents"] == 3


def test_text_stays_text(tmp_path):
    ids = tessera("encode", "--text", '=A1\t"x"\n\x1b[0m').decode().split()
    args = files(tmp_path, predictions=[ids], targets=[[995]])
    lines = tessera("compare", *args, "-f", "tsv").decode().splitlines()
    assert list(csv.reader(lines, delimiter="\t"))[1:] == [
        ["0", "", '\'=A1\\t"x"\\n\\u001b[0m', " world", "false", "0"]
    ]
    table = tessera("compare", *args).decode()
    assert '=A1\\t"x"\\n\\u001b[0m' in table.splitlines()[1] and "BLEU" in table


@pytest.mark.parametrize("odd", ["predictions", "sources"])
def test_different_counts_are_refused(odd, tmp_path):
    sequences = {"predictions": [[1]] * 3, "targets": [[1]] * 3, "sources": [[1]] * 3, odd: [[1]] * 5}
    error = refused("compare", *files(tmp_path, **sequences), "-o", tmp_path / "out.tsv")
    assert f"{odd}: it has 5 sequences" in error and "targets has 3" in error
    assert not (tmp_path / "out.tsv").exists()


def write_words(folder, **config):
    """A tokenizer of whole words, with ids as T5's."""
    special = ["<pad>", "</s>", "<unk>", "<s>"]
    vocabulary = {text: i for i, text in enumerate([*special, "a", "b", "c"])}
    tokenizer = {
        "model": {"type": "WordPiece", "vocab": vocabulary, "unk_token": "<unk>"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "added_tokens": [{"id": i, "content": text, "special": True} for i, text in enumerate(special)],
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "</s>", **config}))
    return ["-t", folder]


@pytest.mark.parametrize("options", [[], ["--skip-special"]])
def test_unknown_tokens_match_nothing(tmp_path, options):
    rows = [[4, 2, 5], [4, 5]]
    args = [*write_words(tmp_path), *files(tmp_path, predictions=rows, targets=rows), *options]
    summary = json.loads(tessera("compare", *args, "--json"))
    assert (summary["exact_match"], summary["unknown_tokens"]) == (50, 2)
    assert summary["token_f1"] == pytest.approx(100 * (2 / 3 + 1) / 2)
    (row,) = map(json.loads, tessera("compare", *args, "--mismatches", "-f", "jsonl").splitlines())
    assert "<unk>" in row["predictions"] and (row["match"], row["first_difference"]) == (False, 1)
    assert b"unknown tokens" in tessera("compare", *args)


PAD = {"pad_token": "<pad>"}
LABELS = [[4, 5, 6, 1], [4, 1, -100, -100], [6, 1, -100, -100]]


@pytest.mark.parametrize(
    ("config", "predictions", "targets"),
    [
        pytest.param(PAD, [[0, 4, 5, 6, 1], [0, 4, 1, 0, 0], [0, 5, 1, 0, 0]], LABELS, id="T5"),
        pytest.param(
            PAD, [[1, 3, 4, 1], [1, 3, 1, 0], [1, 3, 5, 1]], [[3, 4, 1], [3, 1, 0], [3, 6, 1]], id="BART"
        ),
        pytest.param(PAD, [[4, 5, 6, 1], [0, 0, 4, 1], [0, 0, 5, 1]], LABELS, id="left"),
        pytest.param({}, [[4, 5, 6, 1], [4, 1, 1, 1], [5, 1, 1, 1]], LABELS, id="EOS"),
        pytest.param({}, [[4, 5, 6, 1], [4, 1, 2, 2], [5, 1, 2, 2]], LABELS, id="unknown"),
        pytest.param({}, [[4, 5, 6], [4, 1, 1], [5, 1, 1]], [[4, 5, 6], [4], [6]], id="no EOS in targets"),
        pytest.param(PAD, [[4, 5, 6, 1], [4, 1, 0, 0], [6, 0, 0, 0]], LABELS, id="a missing EOS counts"),
    ],
)
def test_the_start_token_and_padding_are_left_out(tmp_path, config, predictions, targets):
    args = [*write_words(tmp_path, **config), *files(tmp_path, predictions=predictions, targets=targets)]
    rows = map(json.loads, tessera("compare", *args, "-f", "jsonl").splitlines())
    assert [row["match"] for row in rows] == [True, True, False]
