"""Every format, written by `encode` and read by `decode`, against files that NumPy and struct make."""

import gzip
import itertools
import json
import os
import pty
import resource
import signal
import struct
import subprocess

import numpy as np
import pytest
from plain_gpt2 import EOS, ids_of, tokens_of
from support import TESSERA, refused, tessera
from token_formats import FORMATS, contents, expected_files, megatron, npy

TEXTS = ["", "Hello world", "", '日本語 🙂 café, "quoted" \\ and\ta tab. ' * 40, "The end", ""]
INPUT = "\n".join(TEXTS).encode() + b"\n"
DOCUMENTS = [ids_of(text) for text in TEXTS]
FLAT = [i for ids in DOCUMENTS for i in ids]
SPLITS = [("-j", 1), ("--chunk-bytes", 1, "-j", 3), ("--chunk-bytes", 50, "-j", 2)]


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_formats_byte_for_byte(tmp_path, name, wide):
    documents = [[7, *ids, EOS] if ids or name != "megatron" else [] for ids in DOCUMENTS]
    expected = {"out" + end: data for end, data in expected_files(name, documents, wide).items()}
    options = ["--lines", "--bos-id", 7, "--eos", "-f", name, *(["--dtype", "u32"] if wide else [])]
    for split in SPLITS:
        tessera("encode", *options, *split, "-o", tmp_path / "out", stdin=INPUT)
        assert contents(tmp_path) == expected


@pytest.mark.parametrize("name", FORMATS)
def test_decode_reads_every_format(tmp_path, name):
    path = tmp_path / ("in.bin" if name in ("bin", "llmc") else "in")
    for end, data in expected_files(name, DOCUMENTS).items():
        (tmp_path / (path.name + end)).write_bytes(data)
    texts = ["".join(TEXTS)] if name in ("bin", "npy", "llmc") else TEXTS
    assert tessera("decode", path) == "\n".join(texts).encode()
    for size in 1, 5, 10_000:
        assert (
            tessera("decode", path, path, "--lines", "--batch-tokens", size).decode().splitlines()
            == texts * 2
        )
        records = tessera("decode", path, "--jsonl", "--batch-tokens", size, "-j", 3).splitlines()
        assert [json.loads(record) for record in records] == [{"text": text} for text in texts]
    if name != "megatron":
        piped = path.read_bytes() if name == "bin" else gzip.compress(path.read_bytes())
        assert (
            tessera("decode", *(["-f", "bin"] if name == "bin" else []), stdin=piped)
            == "\n".join(texts).encode()
        )


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("limit", [2, 100, len(FLAT)])
def test_file_tokens(tmp_path, name, limit):
    files = [[]]
    for ids in DOCUMENTS:
        pieces = [ids] if name == "megatron" else [[i] for i in ids] or [[]]
        for number, piece in enumerate(pieces):
            if piece and sum(map(len, files[-1])) >= limit:
                files.append([])
            if number == 0 or not files[-1]:
                files[-1].append([])
            files[-1][-1] += piece
    stem = "a_{:06}" if name == "megatron" else "a_{:06}.x"
    expected = {
        stem.format(number) + end: data
        for number, documents in enumerate(files)
        for end, data in expected_files(name, documents).items()
    }
    output = tmp_path / ("a" if name == "megatron" else "a.x")
    for split in SPLITS:
        tessera(
            "encode",
            "--lines",
            "-f",
            name,
            "--file-tokens",
            limit,
            "--force",
            "--no-eos",
            "-o",
            output,
            *split,
            stdin=INPUT,
        )
        assert contents(tmp_path) == expected


def test_stale_numbered_files(tmp_path):
    before = {"a_000007.bin": b"old", "a_7.bin": b"other", "a_000007.txt": b"other"}
    for name, data in before.items():
        (tmp_path / name).write_bytes(data)
    options = ["encode", "--file-tokens", 1, "-o", tmp_path / "a.bin"]
    assert "--force" in refused(*options, "--text", "a")
    refused(*options, "--force", "--jsonl", stdin=b'{"text": "a b c"}\nbroken')
    assert contents(tmp_path) == before
    tessera(*options, "--force", "--text", "a")
    assert sorted(contents(tmp_path)) == ["a_000000.bin", "a_000007.txt", "a_7.bin"]


def test_offsets_even_of_a_document_that_outgrows_memory_buffers():
    texts = [*TEXTS, "many short words " * 40_000, "after"]
    expected = []
    for text in texts:
        ends = list(itertools.accumulate(map(len, tokens_of(text)), initial=0))
        offsets = [[0, 0], *map(list, itertools.pairwise(ends)), [ends[-1], ends[-1]]]
        expected.append({"ids": [EOS, *ids_of(text), EOS], "offsets": offsets})
    for size in 64, 100_000:
        options = ["--lines", "-f", "jsonl", "--offsets", "--bos", "--eos", "--chunk-bytes", size]
        output = tessera("encode", *options, stdin="\n".join(texts).encode())
        assert [json.loads(line) for line in output.splitlines()] == expected
    assert tessera("decode", "--skip-special", stdin=output) == "\n".join(texts).encode()


def test_megatron_index_of_many_documents(tmp_path):
    tessera(
        "encode", "--lines", "-f", "megatron", "-o", tmp_path / "a", stdin=b"Hello\n\nHello world\n" * 150_000
    )
    expected = megatron([[[15496]], [], [[15496, 995]]] * 150_000)
    assert contents(tmp_path) == {"a" + end: data for end, data in expected.items()}


@pytest.mark.parametrize("split", SPLITS)
def test_megatron_borders_wait_for_a_first_token(tmp_path, split):
    """Stage one drops whitespace, so a long document's first chunks may have no token, or all of them."""
    blank = " \n" * 300
    texts = [blank + "Hello world", blank, "Hello" + blank, "", blank + "world" + blank + "Hello"]
    files = [tmp_path / f"{number}.txt" for number in range(len(texts))]
    for file, text in zip(files, texts, strict=True):
        file.write_text(text)
    options = ["--two-stage", "--bos-id", 7, "--eos", "-f", "megatron", *split]
    tessera("encode", *files, *options, "-o", tmp_path / "a")
    words = [[i for word in text.split() for i in ids_of(" " + word)] for text in texts]
    expected = expected_files("megatron", [[7, *ids, EOS] if ids else [] for ids in words])
    assert {end: (tmp_path / f"a{end}").read_bytes() for end in expected} == expected


def test_megatron_pairs(tmp_path):
    pair = megatron([[[15496], [995]], [], [[13]]], "<i4")
    for end, data in pair.items():
        (tmp_path / f"a{end}").write_bytes(data)
    for name in "a", "a.bin", "a.idx":
        assert tessera("decode", tmp_path / name) == b"Hello world\n\n."
    for end, data, cause in [
        (".bin", pair[".bin"][:-4], "cut short"),
        (".bin", pair[".bin"] * 2, "longer"),
        (".idx", pair[".idx"][:-1], "cut short"),
        (".idx", pair[".idx"][:18] + struct.pack("<Q", 2**62) + pair[".idx"][26:], "cut short"),
        (".idx", pair[".idx"][:-8] + struct.pack("<Q", 9), "damaged"),
    ]:
        (tmp_path / f"a{end}").write_bytes(data)
        assert cause in refused("decode", tmp_path / "a")
        (tmp_path / f"a{end}").write_bytes(pair[end])
    tessera("encode", "--text", "Hello", "-o", tmp_path / "a.bin")
    assert list(contents(tmp_path)) == ["a.bin"]


@pytest.mark.parametrize(
    "ids",
    [
        b"15496 995\n13",
        b"\xef\xbb\xbf15496,\t995 \r\n13\r\n",
        b"15496 995\r13\r",
        b"15496 995\r\r\n13\r\r\n",
        b"[15496, 995]\n[13]\n",
        b"[[15496, 995], [13]]",
        b"[15496, 995], [13]",
        b"[15496 995][13]\n",
        b"(15496, 995), (13,)",
        b"[(15496, 995), (13,)]",
        b"tensor([15496, 995]) tensor([13])",
        b"tensor([15496,\n   995], device='cuda:0',\n  dtype=torch.int32)\narray([13], dtype=uint16)\n",
        b"tensor([[15496,   995],\n        [   13]])\n",
        b"[np.int64(15496), np.int64(995)]\n(13,)",
        b'\n{"a": {"ids": [1]}, "b": "\\"ids\\" [", "ids" : [15496, 995]}\r\n\n{"input_ids":[13],"mask":[1]}',
        "15496 995\r\n13\r\n".encode("utf-16"),
    ],
)
def test_ids_as_people_paste_them(ids):
    assert tessera("decode", stdin=ids) == b"Hello world\n."


@pytest.mark.parametrize("dtype", ["<u2", "<i2", ">u2", "<i4", "<u4", "<i8", ">i8", "<u8"])
def test_npy_rows_are_documents(dtype):
    rows = np.array([[15496] + [995] * 70, [13] * 71], dtype)
    for array in rows, np.asfortranarray(rows):
        assert tessera("decode", stdin=npy(array)) == b"Hello" + b" world" * 70 + b"\n" + b"." * 71


def test_json_lists_of_any_spacing_and_digits():
    random = np.random.default_rng(0)
    lines = []
    for size in range(1, 200):
        ids = random.integers(10**5, 10 ** random.integers(6, 10, size)) // random.choice(
            [1, -1, -1000], size
        )
        gaps = random.choice(["", "", " ", " ", "  ", "\t"], (size, 2))
        lines.append('{"ids":[' + ",".join(f"{a}{i}{b}" for i, (a, b) in zip(ids, gaps, strict=True)) + "]}")
    decoded = tessera("decode", "--unknown-ids", "show", "--lines", stdin="\n".join(lines).encode())
    assert decoded.decode().split() == ["".join(f"<{i}>" for i in json.loads(line)["ids"]) for line in lines]
    for broken in "1,", ",1", "1,,2", "1 2", "1,-", "1,2.5", "1,--2":
        refused("decode", stdin=b'{"ids":[%s]}' % broken.encode())


def test_special_tokens_and_padding():
    assert tessera("decode", stdin=b"13 50256") == b".<|endoftext|>"
    assert tessera("decode", "--skip-special", stdin=b"13 50256") == b"."
    assert tessera("decode", "--pad-id", 60000, stdin=b"-100 13 60000") == b"."
    assert json.loads(tessera("decode", "--jsonl", stdin=b"188 187")) == {"text": "\0\ufffd"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"1 2\n3 50257 4", "line 2: id 50257 (document 1, position 1) is not in the vocabulary"),
        (b"1 -100", "id -100"),
        (b"1 4294967297", "id 4294967297"),
        (b"1 " + b"9" * 30, "is not a token id"),
        (b"1\n2.5", 'line 2: "2.5" is not a token id'),
        (b"tensor([1, ..., 2])", "tolist"),
        (b"1\n[1, 2\n3", "line 2: a bracket is not closed"),
        (b'{"ids":[1]}\n{"ids":[1,2', "line 2: broken JSON"),
        (b'{"text":"a"}', 'no list named "ids"'),
        (b"\x88\x3c\xe3\x03", "--format bin"),
        (npy(np.array([1] * 99 + [2**32 + 1])), "byte 920: id 4294967297 (document 0, position 99)"),
        (npy(np.arange(9))[:-1], "cut short"),
        (npy(np.arange(9)) + b"\0", "longer"),
        (npy(np.zeros(3)), "integers"),
        (npy(np.zeros((2, 2, 2), int)), "3 axes"),
        (npy(np.zeros((2, 3), int).T)[:-1], "cut short"),
        (npy(np.zeros((2, 3), int).T) + b"\0", "longer"),
        (b"0\t[1, 2]", "beside lists"),
        (b"[1, 2] 3", "beside lists"),
        (b"Hello world", "encode the text"),
        (npy(np.zeros((2**40, 0), int)), "empty rows"),
        (struct.pack("<3i1012x", 20240520, 1, 2**31 - 1), "cut short"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_token_files(tmp_path, data, cause):
    for size in 1, 1000:
        assert cause in refused("decode", "--batch-tokens", size, "-o", tmp_path / "out", stdin=data)
    assert contents(tmp_path) == {}


def test_bin_is_not_mistaken_for_an_archive(tmp_path):
    (tmp_path / "a.bin").write_bytes(b"\x1f\x8b\x08\x00")
    assert tessera("decode", tmp_path / "a.bin") == tessera("decode", stdin=b"35615 8")
    assert "--dtype" in refused("decode", "-f", "bin", stdin=b"\x01\x00\x02")


def test_outputs_that_cannot_work(tmp_path):
    for options in ["-f", "npy"], ["-f", "llmc"], ["-f", "megatron"], ["--file-tokens", 5], ["--offsets"]:
        refused("encode", "--text", "a", *options, code=2)
    assert "not compressed" in refused("encode", "-o", tmp_path / "a.bin.gz", code=2)
    (tmp_path / "a.bin").write_text("words")
    assert "also an input" in refused("encode", tmp_path, "-f", "megatron", "-o", tmp_path / "a", code=2)
    assert "missing.txt" in refused("encode", tmp_path / "missing.txt", "-o", tmp_path / "a.bin")
    assert contents(tmp_path) == {"a.bin": b"words"}
    for descriptor in (terminal := pty.openpty())[1:]:
        done = subprocess.run([TESSERA, "encode", "--text", "a", "-f", "bin"], stdout=descriptor, stderr=-1)
        assert done.returncode == 2 and b"terminal" in done.stderr
    for descriptor in terminal:
        os.close(descriptor)


def test_dtype_too_narrow(tmp_path):
    (tmp_path / "labels").write_text("".join(f"[L{i}\n" for i in range(16_000)))
    options = ["encode", "--labels", tmp_path / "labels", "--text", "[L15999", "-f", "bin"]
    assert "use u32" in refused(*options, "--dtype", "u16", code=2)
    assert tessera(*options) == struct.pack("<I", 50257 + 15_999)


@pytest.mark.parametrize("options", [["-f", "npy"], ["-f", "megatron"], ["--file-tokens", 3000]])
def test_a_full_disk_leaves_the_earlier_result(tmp_path, options):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    command = ["encode", "--lines", "--no-eos", "--force", *options, "-o", tmp_path / "a"]
    tessera(*command, stdin=b"earlier")
    before = contents(tmp_path)
    error = refused(*command, stdin=b"a\n" * 4000 + b"Hello\n" * 4000, preexec_fn=limit_file_size)
    assert "free some space" in error and contents(tmp_path) == before
    assert "No space left" in refused("encode", "--text", "a", "-o", "/dev/full")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_leaves_the_earlier_result(tmp_path, number):
    command = ["encode", "-f", "megatron", "-o", str(tmp_path / "a")]
    tessera(*command, stdin=b"earlier")
    before = contents(tmp_path)
    with subprocess.Popen([TESSERA, *command], stdin=subprocess.PIPE) as process:
        process.stdin.write(b"more than a pipe holds " * 200_000)
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait() == -number
    assert contents(tmp_path) == before


def test_a_closed_pipe_ends_the_run_quietly():
    done = subprocess.run(f"yes | '{TESSERA}' encode --lines | head -n 1", shell=True, capture_output=True)
    assert (done.stdout, done.stderr) == (b"88\n", b"")
