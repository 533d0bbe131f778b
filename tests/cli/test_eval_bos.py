"""Where `eval` puts BOS, llama.cpp's protocol, and a benchmark's summary, against NumPy in float64."""

import json
import math
import os
import pty
import re
import shutil
import subprocess

import numpy as np
import pytest
from support import ROOT, TESSERA, public_data, refused, tessera
from tiny_model import TinyModel, evaluate, id_lines

BOS, PAD = 26, 27
WINDOW = 8


def ids_of(text):
    return [ord(letter) - ord("a") for letter in text]


def letter_model(folder, adds_bos):
    """Each letter is a token. The tokenizer has a [PAD] that the model has no row for."""
    model = TinyModel(folder, vocab_size=27, n_positions=WINDOW)
    template = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    processor = {
        "single": template,
        "special_tokens": {"<s>": {"id": "<s>", "ids": [BOS], "tokens": ["<s>"]}},
    }
    tokenizer = {
        "model": {"type": "BPE", "vocab": {chr(ord("a") + i): i for i in range(26)}, "merges": []},
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "added_tokens": [{"id": i, "content": t, "special": True} for i, t in ((BOS, "<s>"), (PAD, "[PAD]"))],
        "post_processor": {"type": "TemplateProcessing", **processor} if adds_bos else None,
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<s>"}))
    return model


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


@pytest.mark.parametrize(
    ("adds_bos", "context", "seen", "truncated"),
    [
        (False, "abc", [0, 1, 2], False),
        (True, "abc", [BOS, 0, 1, 2], False),
        (True, "", [BOS], False),
        (True, "<s>abc", [BOS, 0, 1, 2], False),
        (True, "abcdef", [BOS, *range(6)], False),
        (True, "abcdefg", [*range(7)], True),
    ],
)
def test_a_context_begins_with_bos_where_the_tokenizer_adds_one(tmp_path, adds_bos, context, seen, truncated):
    model = letter_model(tmp_path, adds_bos)
    result = evaluate(
        model,
        "--jsonl",
        "--allow-special",
        "--allow-split-join",
        stdin=lines({"context": context, "continuation": "xy"}),
    )
    assert result.losses == pytest.approx(model.losses(seen + ids_of("xy"), 2), abs=2e-3)
    assert result.documents[0]["truncated"] == truncated


def test_a_continuation_that_is_encoded_apart_gains_no_space(tmp_path):
    """The ids are those of tokenizers: "The", " year" and then "s", not " s"."""
    model = TinyModel(tmp_path, vocab_size=32000, n_embd=8)
    options = ["--jsonl", "--allow-split-join", "-t", public_data("tokenizers/llama2-tokenizer.json")]
    result = evaluate(model, *options, stdin=lines({"context": "The year", "continuation": "s"}))
    assert [row["id"] for row in result.rows] == [450, 1629, 29879]
    assert result.losses == pytest.approx(model.losses([1, 450, 1629, 29879], 1), abs=2e-3)


@pytest.mark.parametrize("adds_bos", [False, True])
@pytest.mark.parametrize("window", [7, 8])
def test_llama_cpp_scores_the_second_half_of_whole_windows(tmp_path, adds_bos, window):
    model = letter_model(tmp_path, adds_bos)
    texts = ["thequickbrownfoxjumpsoverdogs", "abc", "lazydog", "sixteenlettersok"]
    expected = []
    for text in texts:
        ids = [BOS] * adds_bos + ids_of(text)
        for start in range(0, len(ids) - window + 1, window):
            first = BOS if adds_bos else ids[start]
            expected += model.losses([first, *ids[start + 1 : start + window]], window - 1 - window // 2)
    result = evaluate(model, "--llama-cpp", "--window", window, "--lines", stdin="\n".join(texts).encode())
    assert result.losses == pytest.approx(expected, abs=2e-3)
    assert [row["id"] for row in result.rows] == ids_of("".join(texts))
    assert [result.summary[name] for name in ("window", "documents", "bits_per_byte")] == [window, 4, None]


@pytest.mark.parametrize("chunk", [64, 65, 66, 67, 1 << 20])
@pytest.mark.parametrize(("ending", "scored"), [("\n", 3 * 7), ("\n\n", 3 * 8), (".\n", 3 * 8)])
def test_llama_cpp_drops_one_final_newline(tmp_path, chunk, ending, scored):
    """The words are 63 tokens, so one more fills the last window."""
    model = TinyModel(tmp_path, vocab_size=50304, n_embd=8, n_positions=WINDOW)
    options = ["--model", model.folder, "-t", "gpt2", "--llama-cpp", "--json", "--chunk-bytes", chunk]
    assert (
        json.loads(tessera("eval", *options, stdin=("a" + " a" * 62 + ending).encode()))["tokens"] == scored
    )


def test_llama_cpp_does_not_double_the_bos_of_a_token_file(tmp_path):
    model, ids = letter_model(tmp_path, True), ids_of("thequickbrownfox")
    result = evaluate(model, "--llama-cpp", "--ids", stdin=id_lines([[BOS, *ids]]))
    assert result.losses == pytest.approx(
        model.losses([BOS, *ids[:7]], 3) + model.losses([BOS, *ids[8:15]], 3), abs=2e-3
    )


@pytest.mark.parametrize("text", ["", "abc", "abcdefg", "abcdefgh", "thequickbrownfoxjumps"])
def test_rolling_windows_score_the_bos_that_the_tokenizer_adds(tmp_path, text):
    """The harness gives its windows all that the tokenizer returns, and a prefix token besides."""
    model, ids = letter_model(tmp_path, True), [BOS, *ids_of(text)]
    expected = pytest.approx(model.rolling_losses(ids, WINDOW, BOS), abs=2e-3)
    result = evaluate(model, "--jsonl", stdin=lines({"text": text}))
    assert result.losses == expected and [row["id"] for row in result.rows] == ids
    assert [(row["start"], row["end"]) for row in result.rows[1:]] == [(i, i + 1) for i in range(len(text))]
    assert evaluate(model, "--allow-special", "--text", "<s>" + text).losses == expected
    assert evaluate(model, "--ids", stdin=id_lines([ids[1:]])).losses == expected
    assert evaluate(model, "--ids", stdin=id_lines([ids])).losses == expected


def test_bos_is_the_token_that_is_really_added(tmp_path):
    model = letter_model(tmp_path, True)
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"bos_token": "z"}))
    result = evaluate(
        model, "--jsonl", "--allow-split-join", stdin=lines({"context": "ab", "continuation": "c"})
    )
    assert result.losses == pytest.approx(model.losses([BOS, 0, 1, 2], 1), abs=2e-3)


def test_llama_cpp_with_nothing_to_score(tmp_path):
    options = ["eval", "--model", letter_model(tmp_path, True).folder, "--llama-cpp"]
    assert "no document fills a window of 8" in refused(*options, "--text", "abc")
    assert "--window" in refused(*options, "--window", 2, "--text", "abc", code=2)
    assert "--stride" in refused(*options, "--stride", 2, "--text", "abc", code=2)
    assert "--llama-cpp" in refused(
        *options, "--jsonl", stdin=lines({"context": "a", "continuation": "b"}), code=2
    )


def test_a_token_that_the_model_lacks_is_refused_where_it_occurs(tmp_path):
    model = letter_model(tmp_path, False)
    assert evaluate(model, "--allow-special", "--text", "ab").summary["tokens"] == 2
    for text in ("a[PAD]", "[PAD]a"):
        assert "id 27" in refused("eval", "--model", tmp_path, "--allow-special", "--text", text)


QUESTIONS = [
    {"context": c, "choices": ["a", "bc", "def"], "label": "ABC"[i % 3]} for i, c in enumerate("klmnopqrs")
]
CHOOSING = ["--jsonl", "--choice-delimiter", ""]


def test_letter_labels_and_standard_errors(tmp_path):
    model = letter_model(tmp_path, False)
    right = []
    for i, question in enumerate(QUESTIONS):
        losses = [sum(model.losses(ids_of(question["context"] + c), len(c))) for c in question["choices"]]
        right.append([np.argmin(losses) == i % 3, np.argmin(np.divide(losses, [1, 2, 3])) == i % 3])
    summary = evaluate(model, *CHOOSING, stdin=lines(*QUESTIONS)).summary
    assert summary["records"] == 9
    for name, column in zip(["choice_accuracy", "choice_accuracy_norm"], np.transpose(right), strict=True):
        assert 0 < summary[name] == pytest.approx(column.mean())
        assert summary[f"{name}_stderr"] == pytest.approx(column.std(ddof=1) / math.sqrt(9))
    message = refused("eval", "--model", tmp_path, *CHOOSING, stdin=lines({**QUESTIONS[0], "label": "D"}))
    assert '"label" is D, but there are 3 choices' in message


def test_standard_errors_of_continuations(tmp_path):
    model = letter_model(tmp_path, False)
    context = next(c for c in "abc" if model.log_probabilities(ids_of(c)).argmax() != BOS)
    pairs = [{"context": context, "continuation": chr(ord("a") + i)} for i in range(26)]
    summary = evaluate(model, "--jsonl", "--allow-split-join", stdin=lines(*pairs)).summary
    expected = np.std([1] + [0] * 25, ddof=1) / math.sqrt(26)
    assert [summary["greedy_accuracy_stderr"], summary["accuracy_stderr"]] == pytest.approx([expected] * 2)


def test_a_terminal_gets_the_benchmarks_result_first(tmp_path):
    command = [TESSERA, "eval", "--model", letter_model(tmp_path, False).folder, *CHOOSING]
    reader, terminal = pty.openpty()
    subprocess.run(command, input=lines(*QUESTIONS), stdout=terminal, check=True)
    os.close(terminal)
    assert os.read(reader, 4096).split()[0] == b"choice_accuracy"
    os.close(reader)
    assert subprocess.check_output(command, input=lines(*QUESTIONS)).split()[0] == b"tokens"


HELLASWAG = {
    "activity_label": "Home",
    "ctx_a": "[header] How to cook [title] Boil water.",
    "ctx_b": "then Pat",
    "endings": [" [step] waits. ", "leaves."],
    "label": "1",
}
ARC = {"question": "Why?", "choices": {"text": ["so", "no"], "label": ["1", "2"]}, "answerKey": "2"}
MMLU = {"question": " Sum? ", "subject": "college_math", "choices": ["1", "2", "3", "4"], "answer": 2}
MMLU_PROMPT = "The following are multiple choice questions (with answers) about college math.\n\n"


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
@pytest.mark.parametrize(
    ("name", "record", "expected"),
    [
        ("hellaswag", HELLASWAG, ["Home: How to cook. Boil water. Then pat", [" waits.", "leaves."], "1"]),
        ("mmlu", MMLU, [MMLU_PROMPT + "Sum?\nA. 1\nB. 2\nC. 3\nD. 4\nAnswer:", [*"ABCD"], 2]),
    ],
)
def test_the_manuals_jq_commands(tmp_path, name, record, expected):
    commands = re.findall(r"jq -c .*?> questions.jsonl", (ROOT / "docs/evaluating.md").read_text(), re.DOTALL)
    (tmp_path / f"{name}.jsonl").write_bytes(lines(record))
    subprocess.run(next(c for c in commands if f"{name}.jsonl" in c), shell=True, cwd=tmp_path, check=True)
    question = json.loads((tmp_path / "questions.jsonl").read_text())
    assert [question[field] for field in ("context", "choices", "label")] == expected


PIQA = {"goal": "Dry it?", "sol1": "so", "sol2": "no"}
ARC_ARCHIVE = {"stem": "Why?", "choices": [{"text": "so", "label": "A"}, {"text": "no", "label": "B"}]}


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
@pytest.mark.parametrize(
    ("record", "question"),
    [
        (PIQA | {"label": 1}, "Dry it?"),
        (PIQA, "Dry it?"),
        (ARC, "Why?"),
        ({"question": ARC_ARCHIVE, "answerKey": "B"}, "Why?"),
    ],
)
def test_the_advice_for_piqa_and_arc_is_a_command_that_works(tmp_path, record, question):
    model = TinyModel(tmp_path / "model", vocab_size=50304, n_embd=8)
    (tmp_path / "it's.jsonl").write_bytes(lines(record, record))
    (tmp_path / "it's-labels.lst").write_text("1\n1\n")
    command = ["eval", "--model", model.folder, "-t", "gpt2", "--json"]
    advice = refused(*command, "it's.jsonl", cwd=tmp_path).partition("this writes: ")[2]
    subprocess.run(advice, shell=True, cwd=tmp_path, check=True)
    expected = {"context": f"Question: {question}\nAnswer:", "choices": ["so", "no"], "label": 1}
    assert [*map(json.loads, (tmp_path / "questions.jsonl").read_text().splitlines())] == [expected] * 2
    assert json.loads(tessera(*command, tmp_path / "questions.jsonl"))["records"] == 2
