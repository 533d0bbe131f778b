"""Conversations through every command. The tokenizer's ids are bytes, so Python can write down what is right.

tools/check/run fine_tuning compares real tokenizers with transformers and TRL.
"""

import json
import random
import re

import numpy as np
import pytest
from sharded import shards
from support import pyarrow, refused, run, seeds, tessera, warnings
from tiny_model import TinyModel
from tokenizer_files import BYTE_OF, save

BOS, START, END, EOS = 256, 257, 258, 259
SPECIAL = {"<s>": BOS, "<|start|>": START, "<|end|>": END, "</s>": EOS}
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<|start|>{{ m.role }}:{{ m.content }}<|end|> {% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant:{% endif %}"
)
TOKENIZER = {
    "added_tokens": [{"id": id, "content": text, "special": True} for text, id in SPECIAL.items()],
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
    "model": {"type": "BPE", "vocab": BYTE_OF, "merges": []},
}


def write_tokenizer(folder, template=TEMPLATE):
    folder.mkdir(exist_ok=True)
    config = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": template}
    return save(folder, {"tokenizer.json": TOKENIZER, "tokenizer_config.json": config})


@pytest.fixture
def t(tmp_path):
    return ["-t", write_tokenizer(tmp_path / "tokenizer")]


def chat(*texts):
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]


def row(*stretches):
    """From pairs of some ids and whether they are trained."""
    pairs = [(id, trained) for ids, trained in stretches for id in ids]
    return {
        "input_ids": [id for id, _ in pairs],
        "labels": [id if trained else -100 for id, trained in pairs],
    }


def expected(messages, trains=lambda i, message: message["role"] == "assistant"):
    stretches = [([BOS], False)]
    for i, message in enumerate(messages):
        stretches += [([START, *f"{message['role']}:".encode()], False)]
        stretches += [([*message["content"].encode(), END], trains(i, message)), (b" ", False)]
    return row(*stretches)


def write(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def encoded(records, *options, **keywords):
    lines = "".join(json.dumps(record) + "\n" for record in records).encode()
    return list(
        map(
            json.loads,
            tessera("encode", "--jsonl", "-f", "jsonl", *options, stdin=lines, **keywords).splitlines(),
        )
    )


def trained_tokens(rows):
    return sum(label != -100 for each in rows for label in each["labels"])


def random_conversations(seed, count):
    choose = random.Random(seed)
    words = [
        "assistant",
        "assistant:",
        "user:",
        "<|end|>",
        "<|start|>",
        "<|e",
        "nd|>",
        "潮",
        "a",
        " b",
        '"',
        "\n.",
    ]
    text = lambda: "".join(choose.choices(words, k=choose.randint(1, 5)))  # noqa: E731
    return [chat(*(text() for _ in range(2 * choose.randint(1, 3)))) for _ in range(count)]


@pytest.mark.parametrize("seed", seeds(4))
def test_replies_are_trained_whatever_the_messages_say(t, seed):
    conversations = random_conversations(seed, 150)
    records = [{"messages": messages} for messages in conversations]
    assert encoded(records, *t, "--chunk-bytes", 700, "-j", 3) == list(map(expected, conversations))


def test_special_text_in_a_message_is_an_id_only_if_allowed(t):
    (allowed,) = encoded([{"messages": chat("<|end|>", "b")}], *t, "--allow-special")
    assert allowed["input_ids"][:9] == [BOS, START, *b"user:", END, END]


def test_every_layout_gives_the_same_row(t):
    question, answer = chat("Add.\n1 2", "3")
    records = [
        {"messages": [question, answer]},
        {"conversations": [{"from": "human", "value": "Add.\n1 2"}, {"from": "gpt", "value": "3"}]},
        {
            "messages": [
                question | {"content": [{"type": "text", "text": "Add.\n1 2"}]},
                answer | {"name": None},
            ]
        },
        {"prompt": [question], "completion": [answer]},
        {"instruction": "Add.", "input": "1 2", "output": "3"},
    ]
    assert encoded(records, *t) == [expected([question, answer])] * len(records)
    assert encoded([{"text": "x", "chosen": [question, answer]}], *t, "--field", "chosen") == [
        expected([question, answer])
    ]


@pytest.mark.parametrize("completion", [" b", " b</s>"])
def test_a_plain_completion_ends_with_one_eos(t, completion):
    assert encoded([{"prompt": "a", "completion": completion}], *t, "--eos") == [
        row((b"a", False), ([*b" b", EOS], True))
    ]


def test_train_on_and_weights_choose_the_turns(t):
    messages = chat("a", "b", "c", "d")
    assert encoded([{"messages": messages}], *t, "--train-on", "last") == [
        expected(messages, lambda i, _: i == 3)
    ]
    (everything,) = encoded([{"messages": messages}], *t, "--train-on", "all")
    assert everything == row((expected(messages)["input_ids"], True))
    messages[3]["weight"] = 0
    assert encoded([{"messages": messages}], *t) == [expected(messages, lambda i, _: i == 1)]


def test_bos_and_eos_are_never_doubled(t):
    records, plain = [{"messages": chat("a", "b")}], expected(chat("a", "b"))
    assert encoded(records, *t, "--bos", "--eos-id", END) == [plain]
    assert encoded(records, *t, "--bos-id", 0, "--eos") == [
        {"input_ids": [0, *plain["input_ids"], EOS], "labels": [-100, *plain["labels"], -100]}
    ]


def test_plain_text_beside_conversations_is_trained_throughout(t):
    records = [{"text": "ab"}, {"messages": chat("a", "b")}, {"text": "c"}]
    first, second, third = encoded(records, *t, "--bos")
    assert (first, second, third) == (
        row(([BOS, *b"ab"], True)),
        expected(chat("a", "b")),
        row(([BOS, *b"c"], True)),
    )


def test_parquet_in_and_out(t, tmp_path):
    arrow, conversations = pyarrow(), random_conversations(0, 20)
    arrow.parquet.write_table(arrow.table({"messages": conversations}), tmp_path / "in.parquet")
    tessera("encode", *t, tmp_path / "in.parquet", "-o", tmp_path / "out.parquet")
    assert arrow.parquet.read_table(tmp_path / "out.parquet").to_pylist() == list(
        map(expected, conversations)
    )


def test_a_binary_file_keeps_the_mask_or_is_refused(t, tmp_path):
    conversations = random_conversations(1, 5)
    source = write(tmp_path / "in.jsonl", [{"messages": messages} for messages in conversations])
    command = ["encode", *t, source, "--eos-id", END, "-o", tmp_path / "out.bin"]
    assert "--mask-output" in run(*command).stderr.decode() and not (tmp_path / "out.bin").exists()
    tessera(*command, "--mask-output", tmp_path / "mask.bin")
    rows = list(map(expected, conversations))
    assert np.fromfile(tmp_path / "out.bin", "<u2").tolist() == [
        id for each in rows for id in each["input_ids"]
    ]
    assert list((tmp_path / "mask.bin").read_bytes()) == [
        id != -100 for each in rows for id in each["labels"]
    ]
    # Every turn ends with that token, so it must not pass for the end of a document.
    shuffled = run("pack", tmp_path / "out.bin", "--shuffle", "-f", "jsonl")
    assert shuffled.returncode != 0 or sorted(
        map(json.loads, shuffled.stdout.splitlines()), key=str
    ) == sorted(rows, key=str)


def test_count_stats_and_dump_know_the_trained_tokens(t, tmp_path):
    conversations = [chat("a", "bc"), chat("only a question"), chat("a", "b", "c", "d")]
    rows = list(map(expected, conversations))
    source = write(tmp_path / "in.jsonl", [{"messages": messages} for messages in conversations])
    counted = json.loads(tessera("count", *t, source, "--json", "--per-document", tmp_path / "rows.jsonl"))
    assert counted["trained_tokens"] == trained_tokens(rows) == 7
    assert [json.loads(line)["trained_tokens"] for line in (tmp_path / "rows.jsonl").open()] == [3, 0, 4]
    assert re.search(r'"trained_tokens":7\b', tessera("stats", *t, source, "--json").decode())
    shown = map(json.loads, tessera("dump", *t, source, "-f", "jsonl").splitlines())
    assert [token["id"] if token["trained"] else -100 for token in shown] == [
        id for each in rows for id in each["labels"]
    ]
    assert "1 of 3 conversations" in warnings("count", *t, source)


def test_a_template_is_needed_and_can_be_named(t, tmp_path):
    source = write(tmp_path / "in.jsonl", [{"messages": chat("a", "b")}])
    result = run("count", source)
    assert result.returncode != 0 and b"--chat-template" in result.stderr
    (tmp_path / "mine.jinja").write_text("{{ greeting }}" + TEMPLATE)
    named = [*t, "--chat-template", tmp_path / "mine.jinja", "--template-arg", "greeting=Hi"]
    assert encoded([{"messages": chat("a", "b")}], *named)[0]["input_ids"][:3] == [*b"Hi", BOS]
    assert run("encode", *named, source, "-o", tmp_path / "mine.jinja", "-f", "jsonl").returncode != 0
    assert (tmp_path / "mine.jinja").read_text().startswith("{{ greeting }}")
    assert "--skip-two-stage" in refused("count", *t, source, "--two-stage", code=2)


def test_a_record_that_the_template_rejects_is_a_bad_record(tmp_path):
    guard = "{% if messages[0].role != 'user' %}{{ raise_exception('The user speaks first') }}{% endif %}"
    t = ["-t", write_tokenizer(tmp_path / "strict", guard + TEMPLATE)]
    records = [{"messages": chat("a", "b")}, {"messages": chat("a", "b")[1:]}, {"messages": chat("c", "d")}]
    message = refused("count", *t, write(tmp_path / "in.jsonl", records))
    assert "line 2" in message and "The user speaks first" in message
    assert encoded(records, *t, "--bad-records", "skip") == [
        expected(chat("a", "b")),
        expected(chat("c", "d")),
    ]


def test_shards_merge_and_must_agree_on_the_date(tmp_path):
    t = ["-t", write_tokenizer(tmp_path / "dated", "{{ strftime_now('%Y-%m-%d') }}" + TEMPLATE)]
    source = write(
        tmp_path / "in.jsonl", [{"messages": messages} for messages in random_conversations(2, 30)]
    )
    for number, seconds in (0, 0), (1, 0), (1, 200_000):
        part = tmp_path / f"{number}-{seconds}.jsonl"
        tessera(
            "encode",
            *t,
            source,
            "--shard",
            f"{number}/2",
            "-o",
            part,
            env={"SOURCE_DATE_EPOCH": str(seconds)},
        )
    whole = tessera("encode", *t, source, "-f", "jsonl", env={"SOURCE_DATE_EPOCH": "0"})
    assert json.loads(whole.splitlines()[0])["input_ids"][:10] == list(b"1970-01-01")
    assert tessera("merge", tmp_path / "0-0.jsonl", tmp_path / "1-0.jsonl") == whole
    assert "date" in refused("merge", tmp_path / "0-0.jsonl", tmp_path / "1-200000.jsonl")
    parts = shards("count", 3, tmp_path / "parts", *t, source)
    assert tessera("merge", *parts, "--json") == tessera("count", *t, source, "--json")


def test_eval_scores_the_replies(tmp_path):
    model, baseline = (
        TinyModel(tmp_path / name, seed=i, vocab_size=260, n_positions=64) for i, name in enumerate("ab")
    )
    for each in model, baseline:
        write_tokenizer(each.folder)
    conversations = [chat("a", "bc"), chat("hi", "hi", "c", "assistant")]
    source = write(tmp_path / "in.jsonl", [{"messages": messages} for messages in conversations])

    def mean_nll(of):
        losses = []
        for each in map(expected, conversations):
            losses += [
                nll
                for nll, label in zip(
                    of.losses(each["input_ids"], len(each["input_ids"]) - 1), each["labels"][1:], strict=True
                )
                if label != -100
            ]
        return pytest.approx(np.mean(losses), abs=5e-4)

    options = ["--model", model.folder, "--baseline", baseline.folder, "--precision", "f32", source]
    summary = tessera("eval", *options, "--json")
    assert json.loads(summary)["tokens"] == 16
    assert json.loads(summary)["mean_nll"] == mean_nll(model)
    assert json.loads(summary)["baseline_mean_nll"] == mean_nll(baseline)
    assert tessera("merge", *shards("eval", 2, tmp_path / "parts", *options), "--json") == summary
    rows = tessera(
        "eval", *options, "--window", 32, "--per-document", "-", "-o", tmp_path / "summary.txt"
    ).splitlines()
    assert [(each["tokens"], each["truncated"]) for each in map(json.loads, rows)] == [(3, False), (13, True)]


@pytest.mark.parametrize("option", ["--chat-template", "--template-arg", "--train-on"])
def test_an_option_that_meets_no_conversation_gets_a_warning(tmp_path, t, option):
    value = {"--chat-template": t[1], "--template-arg": "a=1", "--train-on": "last"}[option]
    command = ["count", *t, option, value]
    for plain in {"text": "a b", "instruction": "a", "output": "b"}, {"prompt": "a", "completion": "b"}:
        assert option in warnings(*command, write(tmp_path / "plain.jsonl", [plain]))
        assert warnings(*command, write(tmp_path / "both.jsonl", [plain, {"messages": chat("a", "b")}])) == ""
