"""`eval`'s four protocols. Expected losses are NumPy's in float64, and the ids written out are tiktoken's."""

import json
import math
import re

import numpy as np
import pytest
from support import cpu_levels, refused, run, tessera
from tiny_model import TinyModel, evaluate, id_lines

WINDOW = 8
BEGIN = 50256
THE, DOG, S, HELLO, WORLD, CAT, SAT, A, RAN = 464, 3290, 82, 15496, 995, 3797, 3332, 257, 4966


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return TinyModel(tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return TinyModel(tmp_path_factory.mktemp("text"), vocab_size=50304, n_embd=8, n_positions=WINDOW)


@pytest.fixture(params=cpu_levels())
def level(request, monkeypatch):
    monkeypatch.setenv("TESSERA_CPU", request.param)


def close(expected):
    return pytest.approx(expected, abs=2e-3)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def on_text(model, *options, **settings):
    return evaluate(model, "-t", "gpt2", *options, **settings)


def on_records(model, *records, options=()):
    return on_text(model, "--jsonl", *options, stdin=lines(*records))


def refusal(model, *records, options=(), code=1):
    return refused(
        "eval", "--model", model.folder, "-t", "gpt2", "--jsonl", *options, stdin=lines(*records), code=code
    )


def edge_documents(window):
    random = np.random.default_rng(2)
    lengths = [1, window - 1, window, window + 1, 2 * window, 2 * window + 1, 0, 5 * window + 3]
    return [random.integers(0, 97, n).tolist() for n in lengths]


@pytest.mark.parametrize("window", [1, WINDOW, 16])
def test_rolling_windows_score_every_token_once(small, level, window):
    documents = edge_documents(window)
    result = evaluate(small, "--ids", "--window", window, stdin=id_lines(documents))
    assert [document["tokens"] for document in result.documents] == [len(ids) for ids in documents]
    assert result.losses == close([loss for ids in documents for loss in small.rolling_losses(ids, window)])
    assert result.summary["documents"] == len(documents)


@pytest.mark.parametrize("stride", [1, 3, WINDOW - 1, WINDOW])
def test_strided_windows(small, level, stride):
    documents = edge_documents(WINDOW)
    result = evaluate(small, "--ids", "--window", WINDOW, "--stride", stride, stdin=id_lines(documents))
    unscored = [math.ceil(len(ids) / WINDOW) if stride == WINDOW else min(len(ids), 1) for ids in documents]
    assert [d["tokens"] for d in result.documents] == [
        len(ids) - n for ids, n in zip(documents, unscored, strict=True)
    ]
    assert result.losses == close([x for ids in documents for x in small.strided_losses(ids, WINDOW, stride)])
    shown = [(row["doc"], row["index"], row["id"]) for row in result.rows]
    assert shown == [(doc, *token) for doc, ids in enumerate(documents) for token in enumerate(ids)]


def test_a_token_that_spans_the_join(model, level):
    result = on_records(model, {"context": "The dog", "continuation": "s"}, options=["--allow-split-join"])
    assert result.losses == close(model.losses([THE, DOG, S], 1))
    assert result.documents[0]["split_join"] and not result.documents[0]["truncated"]
    assert [(row["start"], row["end"]) for row in result.rows] == [(0, 3), (3, 7), (7, 8)]


@pytest.mark.parametrize(
    ("context", "continuation"), [("She opened the", "door"), ("was", "7"), ("она", "шла")]
)
def test_words_are_not_glued_together(model, context, continuation):
    record = {"context": context, "continuation": continuation}
    message = refusal(model, record)
    assert "line 1" in message and "space is missing" in message and "--allow-split-join" in message
    assert on_records(model, record, options=["--allow-split-join"]).summary["records"] == 1


def test_a_join_needs_no_space_after_punctuation_or_in_a_script_without_spaces(model):
    pairs = [
        ("Answer:", "A"),
        ("the end", "."),
        ("猫", "は"),
        ("Tom", "は"),
        ("猫", "7"),
        ("แมว", "ก"),
        ("a\n", "b"),
    ]
    result = on_records(model, *({"context": left, "continuation": right} for left, right in pairs))
    assert result.summary["records"] == len(pairs)


def test_a_limit_stops_before_what_follows(model, small, tmp_path):
    records = [{"text": "The dog" + " a" * 20}, {"text": ""}, {"text": "Hello"}]
    assert on_records(model, *records, {"text": 3}, options=["--limit", 3]) == on_records(model, *records)
    documents = edge_documents(WINDOW)
    (tmp_path / "a.ids").write_bytes(id_lines(documents))
    limited = evaluate(small, "--ids", tmp_path / "a.ids", "--limit", 6)
    assert limited == evaluate(small, "--ids", stdin=id_lines(documents[:6]))


def test_trailing_space_moves_to_the_continuation(model, level):
    records = {"context": "Hello ", "continuation": "world"}, {"context": "Hello", "continuation": " world"}
    result = on_records(model, *records)
    assert result.losses[0] == result.losses[1] == close(model.losses([HELLO, WORLD], 1)[0])
    assert not any(document["split_join"] for document in result.documents)


def test_empty_context_is_the_begin_token(model, level):
    result = on_records(
        model, {"context": "", "continuation": "Hello"}, {"context": " ", "continuation": "cat"}
    )
    assert result.losses == close(model.losses([BEGIN, HELLO], 1) + model.losses([BEGIN, CAT], 1))


def test_neighbours_change_nothing(model, level):
    record = {"context": "The dog", "continuation": " sat"}
    others = [
        {"context": c, "continuation": " a cat"} for c in ("Hello world a a a", "The dog sat a", "The cat")
    ]
    alone = on_records(model, record).documents[0]
    for place in range(len(others) + 1):
        among = on_records(model, *others[:place], record, *others[place:]).documents[place]
        assert among["sum_nll"] == alone["sum_nll"]


def test_bits_per_byte_counts_bytes(model, level):
    text = "吾輩は猫である。\u3000名前はまだ無い。"
    summary = on_text(model, "--text", text).summary
    assert summary["bits_per_byte"] == pytest.approx(summary["sum_nll"] / math.log(2) / (3 * len(text)))
    assert summary["byte_perplexity"] == pytest.approx(math.exp(summary["sum_nll"] / (3 * len(text))))
    assert summary["word_perplexity"] == pytest.approx(math.exp(summary["sum_nll"] / 2), rel=1e-5)


def test_words_are_counted_as_python_splits_them(model):
    texts = ["a", " a b ", "a\n\n b\tc\u00a0d\x1ce", "a\u200bb c"]
    for text, document in zip(texts, on_records(model, *({"text": t} for t in texts)).documents, strict=True):
        assert document["sum_nll"] / math.log(document["word_perplexity"]) == close(
            len(re.split(r"\s+", text))
        )


def test_original_counts_replace_ours(model):
    records = {"text": "The dog", "original_words": 7, "original_bytes": 100}, {"text": "Hello world"}
    summary = on_records(model, *records).summary
    assert summary["word_perplexity"] == pytest.approx(math.exp(summary["sum_nll"] / 9))
    assert summary["byte_perplexity"] == pytest.approx(math.exp(summary["sum_nll"] / 111))


def test_text_records_and_ids_agree(model, tmp_path):
    ids = [THE, DOG, SAT, A, CAT, RAN] + [A, CAT] * 6
    text = "The dog sat a cat ran" + " a cat" * 6
    (tmp_path / "a.txt").write_text(text)
    (tmp_path / "b.jsonl").write_bytes(lines({"text": text}))
    result = on_text(model, tmp_path / "a.txt", tmp_path / "b.jsonl", tmp_path / "a.txt")
    assert result.losses == close(3 * model.rolling_losses(ids, WINDOW, BEGIN))
    assert "".join(text[row["start"] : row["end"]] for row in result.rows) == 3 * text
    assert result == on_text(model, "--ids", stdin=id_lines([ids] * 3))
    assert result == on_text(model, "--lines", stdin=3 * (text.encode() + b"\r\n"))


def test_offsets_hold_across_the_chunks_of_a_long_document(model):
    text = "The dog sat on 猫 mats.\n" * 8
    result = on_text(model, "--chunk-bytes", 64, "--stride", 5, stdin=text.encode())
    assert result == on_text(model, "--stride", 5, "--text", text)
    assert b"".join(text.encode()[row["start"] : row["end"]] for row in result.rows) == text.encode()


def test_long_context_loses_its_oldest_tokens(model):
    fits = {"context": "The dog" + " a" * 5, "continuation": " cat sat"}
    result = on_records(model, fits, {**fits, "context": fits["context"] + " a"})
    assert [document["truncated"] for document in result.documents] == [False, True]
    expected = model.losses([THE, DOG, *[A] * 5, CAT, SAT], 2) + model.losses([DOG, *[A] * 6, CAT, SAT], 2)
    assert result.losses == close(expected)


def test_last_word(model):
    result = on_text(model, "--last-word", "--lines", stdin=b"The dog sat\nHello\n")
    expected = model.losses([THE, DOG, SAT], 1) + model.losses([BEGIN, HELLO], 1)
    assert result.losses == close(expected)
    assert result.summary["example_perplexity"] == pytest.approx(math.exp(sum(expected) / 2), rel=2e-3)


def test_greedy_accuracy_needs_every_token(model):
    best = int(model.log_probabilities([THE, DOG])[-1].argmax())
    word = tessera("decode", stdin=str(best).encode()).decode()
    records = ({"context": "The dog", "continuation": c} for c in (word, word + " cat", " cat"))
    result = on_records(model, *records, options=["--allow-split-join"])
    assert [document["greedy_accuracy"] for document in result.documents] == [1, 0, 0]
    assert result.summary["greedy_accuracy"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("context", [[THE, DOG], [THE, DOG, *[A] * 6]], ids=["shared", "truncated"])
def test_multiple_choice(model, level, context):
    choices = {"sat": [SAT], "ran a cat": [RAN, A, CAT], "ran a": [RAN, A], "world world": [WORLD, WORLD]}
    losses = [sum(model.losses((context + ids)[-WINDOW - 1 :], len(ids))) for ids in choices.values()]
    by_character = [loss / len(choice) for loss, choice in zip(losses, choices, strict=True)]
    question = {"context": "The dog" + " a" * (len(context) - 2), "choices": list(choices)}
    result = on_records(model, *({**question, "label": label} for label in (0, "1", 2, 3)))
    for label, document in enumerate(result.documents):
        assert document["choice_nll"] == close(losses)
        assert document["sum_nll"] == close(losses[label])
        assert document["choice_accuracy"] == (np.argmin(losses) == label)
        assert document["choice_accuracy_norm"] == (np.argmin(by_character) == label)
    assert np.argmin(losses) != np.argmin(by_character)
    assert result.summary["choice_accuracy"] == result.summary["choice_accuracy_norm"] == 0.25
    assert [row["id"] for row in result.rows if row["doc"] == 0] == sum(choices.values(), context)


def test_choice_delimiter(model):
    record = {"context": "The dog", "choices": ["s", " sat"], "label": 0}
    [document] = on_records(model, record, options=["--choice-delimiter", ""]).documents
    assert document["choice_nll"] == close(model.losses([THE, DOG, S], 1) + model.losses([THE, DOG, SAT], 1))
    assert document["split_join"]


def test_choices_that_fill_several_batches(model):
    record = {"context": "The", "choices": ["cat sat a a a", "dog ran a a a"] * 250, "label": 499}
    expected = [sum(model.losses([THE, *ids, A, A, A], 5)) for ids in ([CAT, SAT], [DOG, RAN])]
    assert on_records(model, record).documents[0]["choice_nll"] == close(expected * 250)


def test_no_input(model):
    summary = on_text(model, "--lines").summary
    assert summary["tokens"] == summary["documents"] == 0
    assert summary["perplexity"] is summary["bits_per_byte"] is None


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"context": "a", "continuation": " a" * (WINDOW + 1)}, "9 tokens, and the window only 8"),
        ({"context": "a", "continuation": ""}, "no tokens"),
        ({"context": "a"}, 'no field "continuation"'),
        ({"choices": ["b"], "label": 0}, 'no field "context"'),
        ({"context": "a", "choices": ["b"]}, "label"),
        ({"context": "a", "choices": ["b"], "label": 1}, "from 0"),
        ({"context": "a", "choices": ["b"], "label": -1}, "from 0"),
        ({"context": "a", "choices": ["b", "c"], "label": 0.5}, "whole number"),
        ({"context": "a", "choices": [], "label": 0}, "0 choices"),
        ({"context": "a", "choices": ["b"] * 100_001, "label": 0}, "100000 choices"),
        ({"context": "a" * 2000, "choices": ["b"] * 10_000, "label": 0}, "16 MiB"),
        ({"text": "a"}, "documents cannot follow continuations"),
    ],
)
def test_bad_record(model, record, words):
    good = {"context": "The", "continuation": " a" * WINDOW}
    message = refusal(model, good, record)
    assert "line 2" in message and words in message
    assert on_records(model, good, record, good, options=["--bad-records", "skip"]) == on_records(
        model, good, good
    )


@pytest.mark.parametrize(
    "options",
    [["--stride", WINDOW + 1], ["--window", WINDOW + 1], ["--stride", 2], ["--stride", 2, "--last-word"]],
)
def test_wrong_options(model, options):
    assert options[0] in refusal(model, {"context": "a", "continuation": " b"}, options=options, code=2)


def test_a_file_is_read_twice_but_warned_of_once(model, tmp_path):
    (tmp_path / "a.txt").write_bytes(b"The \xff dog <|endoftext|>")
    warnings = run("eval", "--model", model.folder, "-t", "gpt2", tmp_path / "a.txt").stderr.decode()
    assert warnings.count("UTF-8") == warnings.count("--allow-special") == 1


def test_outputs_are_whole_or_absent(model, tmp_path):
    records = tmp_path / "records.jsonl"
    records.write_bytes(lines({"text": "The dog"}, {"text": 3}))
    command = ["eval", "--model", model.folder, "-t", "gpt2", records]
    refused(*command, "--per-document", tmp_path / "out.jsonl", "--debug-file", tmp_path / "out.html")
    assert list(tmp_path.iterdir()) == [records]
    for output in ("-o", "--per-document", "--debug-file"):
        for path in (records, model.folder / "config.json"):
            assert "input" in run(*command, output, path).stderr.decode()
