"""`tessera.commands`: keywords in, the command's results out, and nothing left behind."""

import html
import inspect
import json
import pickle
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import support
from package import refusal, run_python, tessera
from plain_gpt2 import EOS, ids_of
from test_conversations import chat, expected, write, write_tokenizer
from tiny_model import TinyModel

commands = tessera.commands
TEXTS = ["The tide went out.", "Hello world", "<b>Café</b> 🌊"]
IDS = [[*ids_of(text), EOS] for text in TEXTS]


@pytest.fixture(autouse=True)
def in_a_folder_and_silent(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.jsonl", [{"text": text, "id": n, "url": "u"} for n, text in enumerate(TEXTS)])
    yield
    assert capfd.readouterr() == ("", "")


def printed(*words):
    return [json.loads(line) for line in support.tessera(*words).splitlines()]


def page_of(result):
    frame = re.fullmatch(
        r'<iframe sandbox="allow-scripts" srcdoc="([^"<>]*)" style="[^"]*"></iframe>', result._repr_html_()
    )
    return html.unescape(frame[1])


def test_each_command_has_a_function_with_all_its_options():
    names = re.findall(r"^  ([a-z]+)  ", support.tessera("--help").decode(), re.MULTILINE)
    assert commands.__all__ == names
    for name in names:
        function = getattr(commands, name)
        flags = re.findall(
            r"^  (?:-\w,|   ) --([a-z0-9-]+)", support.tessera(name, "--help").decode(), re.MULTILINE
        )
        parameters = inspect.signature(function).parameters.values()
        keywords = [each.name for each in parameters if each.kind == each.KEYWORD_ONLY]
        assert keywords == [flag.replace("-", "_") for flag in flags]
        assert all(f" {keyword}: " in function.__doc__ for keyword in keywords)
        assert not re.search(r" --[a-z]", function.__doc__)


def test_summaries_are_what_json_prints(tmp_path):
    summary = commands.encode(
        tmp_path.glob("*.jsonl"), eos=True, output=tmp_path / "a.bin", threads=np.int64(2)
    )
    assert (summary["tokens"], summary.documents) == (sum(map(len, IDS)), 3)
    assert np.fromfile("a.bin", np.uint16).tolist() == [id for ids in IDS for id in ids]
    assert [commands.count("a.jsonl")] == printed("count", "a.jsonl", "--json")
    assert [commands.stats(["a.jsonl"], tokenizer=["gpt2", "gpt2"], over=3)] == printed(
        "stats", "a.jsonl", "-t", "gpt2", "-t", "gpt2", "--over", 3, "--json"
    )
    assert [commands.pack(mix={"a.bin": 0.5}, tokens=1e2, output="b.bin")] == printed(
        "pack", "--mix", "0.5:a.bin", "--tokens", 100, "-o", "c.bin", "--json"
    )
    assert commands.compare(predictions="a.bin", targets="a.bin").exact_match == 100
    assert commands.compare(predictions="a.bin", targets="a.bin", output="c.tsv").documents == 3
    np.save("logits.npy", np.zeros((2, 5), np.float32))
    np.save("targets.npy", [1, 2])
    assert commands.score(logits="logits.npy", targets="targets.npy").perplexity == pytest.approx(5)


def test_rows():
    commands.encode("a.jsonl", eos=True, output="a.npy")
    assert commands.decode("a.npy", skip_special=True) == [{"text": text} for text in TEXTS]
    assert commands.decode("a.npy", skip_special=True, lines=True).splitlines() == TEXTS
    assert [row["id"] for row in commands.dump("a.npy", ids=True, docs=range(1, 3))] == IDS[1] + IDS[2]
    assert commands.dump(text="Hi", format="tsv").startswith("doc\t")
    assert commands.dump(text="Hi", output="hi.tsv") is None
    assert [row["id"] for row in commands.vocab([995, 13])] == [995, 13]
    assert [(row["doc"], row["text"]) for row in commands.grep("WORLD", "a.npy", ignore_case=True)] == [
        (1, "world")
    ]
    assert commands.grep("--json", "a.npy", fixed_strings=True) == []
    assert commands.grep("l", "a.npy", count=True).matches == "".join(TEXTS).count("l")


@pytest.mark.parametrize("text", ["", "-q", "--", "[a,b]", "a=", '"a b"', "a\0b", "{}"])
def test_a_value_is_never_taken_for_syntax(text):
    assert [row["id"] for row in commands.dump(text=text)] == ids_of(text)


def test_dicts_lists_and_shards(tmp_path):
    template = "{{ word }}{{ flag is true }}{% for m in messages %}{{ m.content }}{% endfor %}"
    options = {"tokenizer": write_tokenizer(tmp_path / "t", template), "train_on": "all"}
    write(tmp_path / "chat.jsonl", [{"messages": chat("a", "b")}])
    rows = commands.dump("chat.jsonl", template_arg={"word": "1", "flag": True}, **options)
    assert bytes(row["id"] for row in rows) == b"1Trueab"
    assert commands.dump(text="<x>", special={"<x>": 50300}, allow_special=True)[0]["id"] == 50300
    commands.count("a.jsonl", keep=["id", "url"], per_document="rows.jsonl")
    assert json.loads((tmp_path / "rows.jsonl").read_text().splitlines()[2])["id"] == 2
    assert [commands.count("a.jsonl", shard=(i, 2), output="part-{shard}") for i in (0, 1)] == [None, None]
    assert commands.merge(tmp_path.glob("part-*")).documents == 3
    (tmp_path / "c.toml").write_text("[count]\neos = true\n")
    assert commands.count("a.jsonl", config="c.toml").tokens == sum(map(len, IDS))
    assert commands.count("a.jsonl", config="c.toml", eos=False).tokens == sum(map(len, IDS)) - len(IDS)


def test_conversations_to_parquet(tmp_path):
    parquet = support.pyarrow().parquet
    write(tmp_path / "chat.jsonl", [{"messages": chat("Hi", "Hello")}])
    summary = commands.encode(["chat.jsonl"], tokenizer=write_tokenizer(tmp_path / "t"), output="sft.parquet")
    assert summary["trained_tokens"] == len("Hello") + 1
    assert parquet.read_table("sft.parquet").to_pylist() == [expected(chat("Hi", "Hello"))]


def test_keys_are_attributes_at_every_level(tmp_path):
    commands.encode("a.jsonl", eos=True, output="a.bin")
    assert commands.pack("a.bin", output="b.bin").sources[0].tokens == sum(map(len, IDS))
    assert commands.grep("world", "a.bin")[0].doc == 1
    assert commands.grep("world", "a.bin", count=True).files[0].matches == 1
    assert commands.dump(text="Hello")[0].id == ids_of("Hello")[0]
    model = TinyModel(tmp_path / "model", vocab_size=50304, n_embd=8).folder
    alone, listed = (commands.eval("a.jsonl", model=each, tokenizer="gpt2") for each in (model, [model]))
    assert listed.models == [alone] and listed.models[0].tokens == listed.tokens


def test_eval_and_pages(tmp_path):
    a, b = (TinyModel(tmp_path / str(seed), seed=seed, vocab_size=50304, n_embd=8).folder for seed in (0, 1))
    options = {"baseline": a, "tokenizer": "gpt2"}
    result = commands.eval(["a.jsonl"], model=b, debug_file="a.html", **options)
    assert [result] == printed("eval", "a.jsonl", "--model", b, "--baseline", a, "-t", "gpt2", "--json")
    assert page_of(result) == (tmp_path / "a.html").read_text()
    assert commands.count("a.jsonl")._repr_html_() is None
    for shown in (
        commands.dump("a.jsonl"),
        commands.stats("a.jsonl"),
        commands.eval("a.jsonl", model=(a, b), **options),
    ):
        assert "</html>" in page_of(shown) and "<b>Café" not in page_of(shown)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0", "1", "a.html", "a.jsonl"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: commands.encode("a.jsonl", output="a.bin"), "add eos=True or bos=True, or no_eos=True to"),
        (lambda: commands.encode("a.jsonl"), "output: the tokens need a file"),
        (lambda: commands.count(), "there is nothing to read; give files or text"),
        (lambda: commands.count([]), "files: the list is empty"),
        (lambda: commands.pack(mix={}, output="a.bin"), "there is nothing to read"),
        (lambda: commands.vocab([]), "ids: the list is empty"),
        (lambda: commands.count("a.jsonl", field="x"), 'or use bad_records="skip"'),
        (lambda: commands.count("a.jsonl", field=["a", "b"]), "give one value"),
        (lambda: commands.count("a.jsonl", bad_records="drop"), "bad_records: drop not in {error,skip}"),
        (lambda: commands.count("a.jsonl", threads=0), "threads: 0 is not between 1 and"),
        (lambda: commands.count("a.jsonl", threads=True), "threads: True is not valid"),
        (lambda: commands.count("a.jsonl", eos="no"), "give True or False"),
        (lambda: commands.count("a.jsonl", eos="no"), "give True or False"),
        (lambda: commands.dump(ids="a.bin"), "as in ids=True"),
        (lambda: commands.count("a.jsonl", lines=True, csv=True), "lines=True excludes csv=True"),
        (lambda: commands.count("a.jsonl\0.gz"), "without the NUL"),
        (lambda: commands.count("a.jsonl", output="a.jsonl", json=True), "the output is also an input"),
    ],
)
def test_mistakes_are_spelled_as_keywords(call, message):
    assert message in refusal(call) and " --" not in refusal(call)


def test_kinds_of_exceptions():
    with pytest.raises(TypeError, match="tokeniser"):
        commands.count("a.jsonl", tokeniser="gpt2")
    with pytest.raises(ValueError, match="eos_id"):
        commands.count("a.jsonl", eos_id=-1)
    with pytest.raises(tessera.Error, match=r"absent--x\.txt: cannot open") as caught:
        commands.count("absent--x.txt")
    assert not isinstance(caught.value, tessera.UsageError)


@pytest.mark.parametrize(
    "call",
    [
        lambda: commands.count("absent.txt"),
        lambda: commands.count("a.jsonl", config="absent.toml"),
        lambda: commands.pack("absent.bin", output="out.bin"),
        lambda: tessera.Tokenizer("./absent.json"),
        lambda: tessera.TokenFile("absent.bin"),
        lambda: tessera.Model("nobody/absent"),
    ],
)
def test_a_missing_file_is_pythons_own_error_too(call):
    with pytest.raises(FileNotFoundError, match="absent") as caught:
        call()
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), tessera.Error)


def test_warnings_blame_the_caller():
    with pytest.warns(UserWarning, match="^glob chooses only") as caught:
        commands.count("a.jsonl", glob="*.txt")
    assert [each.filename for each in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        commands.count("a.jsonl", glob="*.txt", quiet=True)
        with pytest.raises(UserWarning):
            commands.count("a.jsonl", glob="*.txt")


def test_threads_run_commands_side_by_side():
    texts = [f"tide {n} " * 50 for n in range(16)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda text: [row["id"] for row in commands.dump(text=text)], texts))
    assert found == [ids_of(text) for text in texts]


def test_a_notebook_sees_progress_and_ctrl_c_leaves_nothing(tmp_path):
    """The input is a pipe that never ends. Once the stand-in for IPython has a bar, it sends the signal."""
    output = run_python("""
        import os, signal, sys, threading, time, types, tessera
        lines = []
        def show(content, **_):
            lines.append(content["text/plain"])
            if len(lines) == 1:
                os.kill(os.getpid(), signal.SIGINT)
            return types.SimpleNamespace(update=show)
        shell = types.SimpleNamespace(kernel=None)
        display = types.SimpleNamespace(display=show)
        sys.modules["IPython"] = types.SimpleNamespace(get_ipython=lambda: shell, display=display)
        def feed():
            while time.sleep(0.01) or True:
                os.write(near, b"Hello world\\n")
        def state():
            handlers = [line for line in open("/proc/self/status") if line.startswith(("SigCgt", "SigIgn"))]
            return handlers, sorted(os.listdir()), os.listdir("/proc/self/fd"), open("old.bin").read()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        far, near = os.pipe()
        threading.Thread(target=feed, daemon=True).start()
        with open("old.bin", "w") as old:
            old.write("old")
        before = state()
        try:
            tessera.commands.encode(f"/dev/fd/{far}", lines=True, eos=True, output="old.bin", threads=2)
        except KeyboardInterrupt:
            print(state() == before, "B/s" in lines[0], repr(lines[-1]))
    """)
    assert output == "True True ''\n"
