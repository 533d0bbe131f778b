"""`Model`, against a tiny checkpoint's forward pass in NumPy float64."""

import html
import json
import pickle
import re
from pathlib import Path

import pytest
import support
from families import write_adapter, write_checkpoint
from package import refusal, tessera
from plain_gpt2 import EOS, ids_of
from test_conversations import chat, expected, write_tokenizer
from tiny_model import TinyModel
from two_models import check_summary

WINDOW = 8
TEXTS = ["The tide went out at noon, and by evening it was back.", "", "Hello world"]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return TinyModel(tmp_path_factory.mktemp("model"), vocab_size=50304, n_embd=8, n_positions=WINDOW)


@pytest.fixture(scope="module")
def model(tiny):
    return tessera.Model(tiny.folder, tokenizer="gpt2")


def close(expected):
    return pytest.approx(expected, abs=5e-3)


def sums(result):
    return [document.sum_nll for document in result.per_document]


def test_the_protocols(tiny, model):
    documents = [ids_of(text) for text in TEXTS]
    assert sums(model.evaluate(TEXTS)) == close([sum(tiny.rolling_losses(d, WINDOW, EOS)) for d in documents])
    assert sums(model.evaluate(TEXTS, window=3, bos_id=7)) == close(
        [sum(tiny.rolling_losses(d, 3, 7)) for d in documents]
    )
    assert sums(model.evaluate(TEXTS, stride=2)) == close(
        [sum(tiny.strided_losses(d, WINDOW, 2)) for d in documents]
    )
    assert sums(model.evaluate(TEXTS[2:], last_word=True)) == close(tiny.losses(documents[2], 1))
    assert sums(model.evaluate(TEXTS, llama_cpp=True)) == close([sum(tiny.losses(documents[0][:8], 3)), 0, 0])
    assert model.evaluate([]).tokens == 0


@pytest.mark.parametrize("last_word", [False, True])
def test_the_fields_are_the_commands(tiny, model, tmp_path, last_word):
    texts, rows = TEXTS[::2], tmp_path / "rows.jsonl"
    options = ["-t", "gpt2", "--lines", "--json", "--per-document", rows, *["--last-word"] * last_word]
    printed = support.tessera("eval", "--model", tiny.folder, *options, stdin="\n".join(texts).encode())
    result = pickle.loads(pickle.dumps(model.evaluate(texts, last_word=last_word)))
    assert result == json.loads(printed)
    first = json.loads(rows.read_text().splitlines()[0])
    assert list(result.per_document[0]) == [field for field in first if field not in ("path", "line")]


@pytest.mark.parametrize(
    ("record", "keywords"),
    [
        ({"text": "Hello world", "original_bytes": 100, "original_words": 7}, {}),
        ({"context": "The dog", "continuation": "s"}, {"allow_split_join": True}),
        ({"context": "The dog", "choices": ["s", "ma"], "label": 0}, {"choice_delimiter": ""}),
    ],
)
def test_records_are_read_as_by_the_command(tiny, model, record, keywords):
    text = json.dumps(record)
    printed = tessera.commands.eval(text=text, jsonl=True, model=tiny.folder, tokenizer="gpt2", **keywords)
    figures = {name: value for name, value in printed.items() if value is not None}
    assert figures.items() <= model.evaluate([record], **keywords).items()


def test_conversations_beside_a_baseline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours, theirs = (
        TinyModel(write_tokenizer(tmp_path / str(n)), seed=n, vocab_size=260, n_positions=64) for n in (0, 1)
    )
    model, other = tessera.Model("0", precision="f32"), tessera.Model("1", precision="f32")
    monkeypatch.chdir("/")
    chats, units = [chat("Hi", "Hello"), chat("a", "bc", "d", "ef")], []
    for row in map(expected, chats):
        scored = [i for i, label in enumerate(row["labels"][1:]) if label != -100]
        sides = [each.log_probabilities(row["input_ids"][:-1])[scored] for each in (ours, theirs)]
        units.append((*sides, [row["input_ids"][i + 1] for i in scored]))
    for baseline in (other, theirs.folder):
        result = model.evaluate([chats[0], {"messages": chats[1]}], baseline=baseline)
        check_summary(result, units)
    assert [document.tokens for document in result.per_document] == [6, 6]
    assert model.evaluate(chats, train_on="last").tokens == 9 and "kl" not in model.evaluate(chats)
    assert model.evaluate(chats, baseline=model).kl == pytest.approx(0, abs=1e-6)
    assert "other tokenizer options" in refusal(
        model.evaluate, chats, baseline=tessera.Model(theirs.folder, allow_special=True)
    )
    assert "texts[1]: is NoneType" in refusal(model.evaluate, ["a", None])


def test_a_result_shows_as_the_page_of_its_first_tokens(tmp_path):
    model = tessera.Model(TinyModel(write_tokenizer(tmp_path / "model"), vocab_size=260, n_embd=8).folder)
    short, long = (model.evaluate(["</iframe>", "a" * size])._repr_html_() for size in (10, 5000))
    assert short.startswith('<iframe sandbox="allow-scripts" srcdoc="') and short.count("<") == 2
    assert "</html>" in html.unescape(short) and "The first tokens" not in short
    assert "The first tokens" in long and re.search(r"tokens\D+2,?057\b", re.sub(r"&#?\w+;", "", long))


def test_loglikelihood_keeps_the_order_of_requests(tiny, model):
    requests = [
        ("The tide", " went out"),
        ("", "Hello"),
        ["Hello ", "world"],
        (TEXTS[0], " The"),
        ("The tide", " is"),
    ]
    sequences = [
        ids_of("The tide went out"),
        [EOS, 15496],
        [15496, 995],
        ids_of(TEXTS[0] + " The")[-9:],
        ids_of("The tide is"),
    ]
    expected = [
        -sum(tiny.losses(ids, scored)) for ids, scored in zip(sequences, [2, 1, 1, 1, 1], strict=True)
    ]
    assert [score for score, _ in model.loglikelihood(requests)] == close(expected)
    assert model.loglikelihood([]) == []


def test_is_greedy(tiny, model):
    best = int(tiny.log_probabilities([EOS])[0].argmax())
    requests = [("", tessera.Tokenizer().decode([best])), ("", " tide")]
    assert [is_greedy for _, is_greedy in model.loglikelihood(requests)] == [True, False]


def test_the_tokenizers_options(tiny):
    lowering = tessera.Model(tiny.folder, tokenizer=tessera.Tokenizer(lowercase=True))
    assert lowering.evaluate(["WORLD"]).sum_nll == close(tiny.losses([EOS, 995], 1)[0])
    assert (
        tessera.Model(tiny.folder, tokenizer="gpt2", allow_special=True).evaluate(["<|endoftext|>"]).tokens
        == 1
    )


def letter_model(folder, **tokenizer_config):
    """As Qwen's, its config.json has a BOS token that is not the tokenizer's EOS token."""
    TinyModel(folder, bos_token_id=2)
    (folder / "vocab.json").write_text(json.dumps({"a": 0, "b": 1, "<start>": 2, "<end>": 3}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "<end>", **tokenizer_config}))
    return folder


def test_a_folder_called_gpt2_is_not_the_built_in_tokenizer(tmp_path, monkeypatch):
    monkeypatch.chdir(letter_model(tmp_path / "gpt2").parent)
    assert tessera.Model("gpt2").evaluate(["abab"]).tokens == 4
    printed = support.tessera("eval", "--model", "gpt2", "--text", "abab", "--json")
    assert json.loads(printed)["tokens"] == 4
    own, built_in = tessera.Tokenizer(Path("./gpt2")), tessera.Tokenizer("gpt2")
    monkeypatch.chdir("/")
    assert own.encode("ab") == pickle.loads(pickle.dumps(own)).encode("ab") == [0, 1]
    assert pickle.loads(pickle.dumps(built_in)).encode("ab") == ids_of("ab")


@pytest.mark.parametrize(
    ("bos_token", "given", "prefix", "bos"),
    [("<start>", None, 2, 2), (None, None, 3, None), (None, 1, 1, None)],
)
def test_the_prefix_for_the_harness_is_bos_or_else_eos(tmp_path, bos_token, given, prefix, bos):
    """The rule of HFLM.prefix_token_id, which never reads config.json."""
    facts = tessera.Model(letter_model(tmp_path, bos_token=bos_token))._core.conventions(
        [b"--bos-id=1"] if given else []
    )
    assert (facts["prefix_id"], facts["bos_id"]) == (prefix, bos)


def with_tokenizer_json(folder):
    tokenizer = {
        "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "<start>": 2, "<end>": 3}, "merges": []},
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def test_a_tokenizer_that_names_no_bos_gets_eos_as_its_prefix(tmp_path):
    folder = with_tokenizer_json(letter_model(tmp_path, tokenizer_class="PreTrainedTokenizerFast"))
    facts = tessera.Model(folder)._core.conventions([])
    assert (facts["prefix_id"], facts["bos_id"]) == (3, None)


def test_an_adapter_takes_the_base_that_is_given(tmp_path):
    base = with_tokenizer_json(write_checkpoint(tmp_path / "base", "llama"))
    moved = write_adapter(tmp_path / "moved", "llama+all", tmp_path / "gone")
    in_place = write_adapter(tmp_path / "in-place", "llama+all", base)
    assert "base" in refusal(tessera.Model, moved)
    scores = [
        model.loglikelihood([("ab", "ba")])
        for model in (tessera.Model(moved, base=base), tessera.Model(in_place), tessera.Model(base))
    ]
    assert scores[0] == scores[1] != scores[2]


def test_mistakes_are_named(tiny, model):
    assert "window 9 is more than the model's 8 positions" in refusal(model.evaluate, TEXTS, window=9)
    assert "excludes last_word=True" in refusal(model.evaluate, TEXTS, stride=2, last_word=True)
    assert refusal(model.evaluate, TEXTS, last_word=True).startswith(
        "texts[1]: the continuation has no tokens"
    )
    assert "texts: is one str" in refusal(model.evaluate, "Hello")
    assert "requests[0]: is not a pair" in refusal(model.loglikelihood, ("ab", "cd"))
    assert "requests[1]: is NoneType" in refusal(model.loglikelihood, [("a", "b"), ("a", None)])
    assert "hub name, with tokenizer" in refusal(tessera.Model(tiny.folder).evaluate, TEXTS)
    assert "adds neither" in refusal(tessera.Model, tiny.folder, tokenizer=tessera.Tokenizer(bos_id=0))
    assert "absent" in refusal(tessera.Model, tiny.folder / "absent")
