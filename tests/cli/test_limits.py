"""The limits of docs/limits.md hold, and a run that lacks memory or loses its input ends well."""

import gzip
import json
import os
import resource
import subprocess

import numpy as np
import pytest
from sentencepiece_file import WORD, sentencepiece_model
from support import TESSERA, hub_file, public_data, refused, run, skip_under_sanitizers, tessera
from tiny_model import TinyModel, id_lines

MIB = 1 << 20
SCORE = ["score", "--hidden", "hidden.npy", "--weights", "weights.npy", "--targets", "targets.npy"]
EVAL = ["eval", "--model", "model", "--ids", "ids"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("hidden.npy", np.ones((600, 64), np.float32))
    np.save("weights.npy", np.zeros((4000, 64), np.float32))
    np.save("targets.npy", np.arange(600))
    (tmp_path / "ids").write_bytes(id_lines([range(90)]))
    (tmp_path / "text").write_text("Hello world\n" * 30_000)
    TinyModel(tmp_path / "model")
    (tmp_path / "out").mkdir()


def within(megabytes):
    """Options for a run under ulimit -v, and under a ulimit -t that only a runaway would reach."""
    skip_under_sanitizers("they reserve terabytes of address space, which ulimit -v forbids")

    def set_limits():
        resource.setrlimit(resource.RLIMIT_AS, (megabytes * 10**6,) * 2)
        resource.setrlimit(resource.RLIMIT_STACK, (8 * MIB,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    return {"preexec_fn": set_limits}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("count /dev/zero --jsonl", "a record is over the limit of 256 MiB"),
        ("count /dev/zero", "cannot be cut is over the limit of 256 MiB"),
        ("count text -t /dev/zero", "over the limit of 256 MiB"),
        ("count text --labels /dev/zero", "over the limit of 256 MiB"),
        ("count text --dict /dev/zero", "over the limit of 256 MiB"),
        ("count text --config /dev/zero", "over the limit of 256 MiB"),
    ],
)
def test_endless_input_is_refused(words, cause):
    assert cause in refused(*words.split(), "-j", 2, "-o", "out/result", **within(1500))
    assert os.listdir("out") == []


def test_one_long_document_takes_little_memory_with_a_sentencepiece_bpe():
    model = public_data("tokenizers/mistral-v1.model")
    text = b"The cat sat on the mat.\n" * 420_000  # sentencepiece gives 8 tokens for each line
    assert tessera("count", "-t", model, "-j", 2, stdin=text, **within(400)).split()[0] == b"3360000"


def test_a_long_word_and_a_large_record_are_within_the_limits():
    # GPT-2 has a token for four a's, and none for more.
    assert tessera("encode", stdin=b"a" * MIB).split() == [b"24794"] * (MIB // 4)
    record = json.dumps({"other": "x" * (40 * MIB), "text": "Hello world"}).encode()
    assert tessera("encode", "--jsonl", stdin=record) == b"15496 995\n"


def test_records_for_eval(tmp_path):
    model = TinyModel(tmp_path / "words", vocab_size=50257, n_embd=4)

    def error_of(**record):
        return refused(
            "eval", "--model", model.folder, "-t", "gpt2", "--jsonl", stdin=json.dumps(record).encode()
        )

    assert "over 16 MiB" in error_of(context="a" * 16 * MIB, continuation=" b")
    assert "over 16 MiB" in error_of(context="a" * MIB, choices=["b"] * 17, label=0)
    assert "more than 100000 choices" in error_of(context="a", choices=["b"] * 100_001, label=0)


@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"a":', b"}")])
def test_nesting_in_a_record(opening, closing):
    def record(levels):
        return b'{"text":"Hello","a":' + opening * (levels - 1) + b"1" + closing * (levels - 1) + b"}"

    assert tessera("encode", "--jsonl", stdin=record(500)) == b"15496\n"
    for levels in 501, 1_000_000:
        assert "limit of 500" in refused("encode", "--jsonl", stdin=record(levels))


@pytest.mark.parametrize("name", ["config.json", "model.safetensors.index.json"])
def test_json_of_a_checkpoint(tmp_path, name):
    path = TinyModel(tmp_path / "sharded", shards=2).folder / name
    command = ["eval", "--model", "sharded", "--ids", "ids"]
    rest = path.read_text()[1:]
    path.write_text('{"a":' + "[" * 127 + "]" * 127 + "," + rest)
    tessera(*command)
    path.write_text('{"a":' + "[" * 128 + "]" * 128 + "," + rest)
    assert "limit of 128" in refused(*command)
    os.truncate(path, 256 * MIB + 1)
    assert "limit of 256 MiB" in refused(*command)


def write_tokenizer(vocab=("a",), **parts):
    tokenizer = {
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "decoder": {"type": "ByteLevel"},
        "model": {"type": "BPE", "vocab": {token: i for i, token in enumerate(vocab)}, "merges": []},
    }
    with open("tokenizer.json", "w") as file:
        json.dump(tokenizer | parts, file)
    return ["encode", "-t", "tokenizer.json"]


def test_parts_of_a_tokenizer():
    nfc = {"type": "NFC"}
    assert tessera(*write_tokenizer(["a", "b" * 65536]), stdin=b"a") == b"0\n"
    assert "limit of 65536" in refused(*write_tokenizer(["a", "b" * 65537]))
    assert "over 32" in refused(*write_tokenizer(normalizer={"type": "Sequence", "normalizers": [nfc] * 33}))
    assert "4096" in refused(*write_tokenizer(normalizer=nfc), stdin=("a" + "\u0301" * 5000).encode())
    assert "over 65536 bytes" in refused("encode", "--two-stage", "--split", "a" * 65537, code=2)


def test_one_long_document_takes_flat_memory_with_a_sentencepiece_bpe():
    with open("text", "w") as text:
        text.write("Rain fell on the hills. " * 450_000)
    model = public_data("tokenizers/mistral-v1.model")
    # sentencepiece gives six tokens for each sentence, and one for the last space.
    assert tessera("count", "text", "-t", model, "-j", 2, **within(256)).split()[0] == b"2700001"


def test_a_document_for_the_sentencepiece_library(tmp_path):
    (tmp_path / "words.model").write_bytes(sentencepiece_model(["<unk>", "▁a"], WORD))
    os.truncate("text", 128 * MIB + 1)
    assert "128 MiB" in refused("count", "text", "-t", "words.model")


def zstd_frame(window_log):
    """RFC 8878: no content size, a window, and one raw block that is the last."""
    return b"\x28\xb5\x2f\xfd\0" + bytes([(window_log - 10) << 3, 5 << 3 | 1, 0, 0]) + b"Hello"


def test_archives():
    assert tessera("encode", stdin=zstd_frame(31)) == b"15496\n"
    assert "limit of 2 GiB" in refused("encode", stdin=zstd_frame(32))
    packed = b"Hello"
    for _ in range(4):
        packed = gzip.compress(packed)
    assert tessera("encode", stdin=packed) == b"15496\n"
    assert "more than 4 times" in refused("encode", stdin=gzip.compress(packed))


def test_a_zstd_window_that_does_not_fit_is_not_called_damage():
    assert "out of memory" in refused("encode", stdin=zstd_frame(31), **within(256))


def npy(descr, shape):
    text = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text + bytes(64)


def safetensors(elements):
    text = json.dumps(
        {"w": {"dtype": "F32", "shape": [elements], "data_offsets": [0, 4 * elements]}}
    ).encode()
    return len(text).to_bytes(8, "little") + text + bytes(64)


def integers(dtype, *values):
    return np.array(values, dtype).tobytes()


AS_LOGITS = "score --targets targets.npy --logits"
CLAIMS = {
    "array.npy": (AS_LOGITS, npy("<f4", (10**6, 10**7))),
    "ids.npy": ("decode", npy("<u2", (10**13,))),
    "empty-rows.npy": ("decode", npy("<u2", (10**13, 0))),
    "header.npy": (AS_LOGITS, b"\x93NUMPY\2\0\xff\xff\xff\xff{" + bytes(64)),
    "array.safetensors": (AS_LOGITS, safetensors(10**13)),
    "header.safetensors": (AS_LOGITS, integers("<u8", 10**13) + b"{}"),
    "llmc.bin": ("decode", integers("<i4", 20240520, 1, 2**31 - 1, *[0] * 260)),
    "megatron.idx": (
        "decode",
        b"MMIDIDX\0\0" + integers("<u8", 1) + b"\x08" + integers("<u8", 10**13, 10**13),
    ),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_header_that_claims_terabytes_allocates_nothing(tmp_path, name):
    words, content = CLAIMS[name]
    (tmp_path / name).write_bytes(content)
    (tmp_path / "megatron.bin").write_bytes(bytes(64))
    error = refused(*words.split(), name, "-j", 1, **within(100))
    assert name in error and "memory" not in error


def test_a_config_that_claims_terabytes_allocates_nothing(tmp_path):
    config = tmp_path / "model" / "config.json"
    sizes = dict.fromkeys(["vocab_size", "n_positions", "n_embd"], 2**24)
    for layers, words in (4096, "config.json implies"), (2**24, "over 4096"):
        config.write_text(json.dumps({"model_type": "gpt2", "n_head": 1, "n_layer": layers, **sizes}))
        assert words in refused(*EVAL, **within(100))


@pytest.mark.parametrize("size", [1, 10**18])
def test_any_tile_size_fits(size):
    summary = tessera(*SCORE, "--token-tile", size, "--vocab-tile", 10**18, "-j", 2, "--json", **within(256))
    assert json.loads(summary)["perplexity"] == pytest.approx(4000)


def test_counts_in_options():
    assert tessera("encode", "--text", "Hello", "-j", 1024) == b"15496\n"
    assert "1024" in refused("count", "text", "-j", 1025, code=2)
    assert "100" in refused(*SCORE, "--top-k", 101, code=2)
    assert "1000000" in refused("count", "text", "--shard", "0/1000001", "-o", "part", code=2)


def test_threads_that_cannot_start():
    assert "lower --threads" in refused("encode", "text", "-j", 1024, "-o", "out/ids", **within(256))
    assert os.listdir("out") == []


@pytest.mark.parametrize(
    "words",
    [["encode", "text"], ["dump", "text"], ["encode", "--text", "a", "-t", "tokenizer.json"], SCORE, EVAL],
    ids=" ".join,
)
def test_every_shortage_of_memory_is_one_line(tmp_path, words):
    write_tokenizer(unused=[0] * 300_000)  # freeing such a list takes memory too
    command = [*words, "-j", 2, "-o", "out/result"]
    expected = tessera(*words)
    least = next(size for size in range(8, 256, 2) if run("--version", **within(size)).returncode == 0)
    for size in [*range(least, least + 60, 2), 256]:
        result = run(*command, "-q", **within(size))
        if result.returncode == 0:
            assert (tmp_path / "out" / "result").read_bytes() == expected
            os.remove("out/result")
            if "-t" in words:
                os.remove("out/.result.manifest.json")
        else:
            assert (result.returncode, result.stderr.count(b"\n")) == (1, 1), (size, result.stderr)
            assert b"memory limit" in result.stderr or b"lower --threads" in result.stderr
        assert os.listdir("out") == []
    assert result.returncode == 0


def start(*words):
    return subprocess.Popen([TESSERA, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def check_ends_for_shrinking(process):
    error = process.communicate(timeout=120)[1]
    assert (process.returncode, error.count(b"\n")) == (1, 1) and b"shrank" in error, error


@pytest.mark.parametrize(("words", "path"), [(SCORE, "weights.npy"), (EVAL, "model/model.safetensors")])
def test_a_mapped_input_that_shrinks(words, path):
    # The weights are mapped before the outputs are opened, and the run waits at each pipe for its reader.
    os.mkfifo("first")
    os.mkfifo("second")
    outputs = ["-o", "first", "--per-document", "second", "--debug-file", "out/rows"]
    with start(*words, "-j", 4, *outputs) as process, open("first"):
        os.truncate(path, 0)
        with open("second"):
            check_ends_for_shrinking(process)
    assert os.listdir("out") == []


def test_text_that_shrinks():
    with open("text", "a") as text:
        text.write("Hello world\n" * 2_000_000)
    with start("encode", "text", "-j", 2) as process:
        process.stdout.read(1)
        os.truncate("text", 0)
        check_ends_for_shrinking(process)


def test_gpt2_fits_its_memory_at_any_thread_count(tmp_path):
    model = hub_file("openai-community/gpt2", "model.safetensors").parent
    skip_under_sanitizers("they take memory of their own")
    (tmp_path / "ids").write_bytes(id_lines([range(8192)]))  # the largest batch
    process = start("eval", "--model", model, "--ids", "ids", "-j", 1024)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0 and usage.ru_maxrss * 1024 < 1.2e9


def test_a_long_record_is_evaluated_as_the_same_text_in_a_file(tmp_path):
    """The shard is small, so that all of the text is tokenized and little of it scored."""
    model = TinyModel(tmp_path, vocab_size=50304, n_embd=8, n_positions=64)
    text = ("-" * 63 + " a\n") * (17 * MIB // 66)
    (tmp_path / "a.txt").write_text(text)
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": text}))
    last_scores = []
    for name in "a.txt", "a.jsonl":
        command = ("eval", "--model", model.folder, "-t", "gpt2", tmp_path / name)
        tessera(*command, "--shard", "4000/5000", "-o", tmp_path / "part")
        last_scores.append((tmp_path / "part").read_bytes()[-200:-24])
    assert last_scores[0] == last_scores[1]
