"""Token files say what they are, and those of other programs are read as their owners mean them."""

import gzip
import json
import random
import struct

import numpy as np
import pytest
from plain_gpt2 import EOS, ids_of
from support import hub_file, public_data, pyarrow, refused, run, tessera, warnings
from token_formats import megatron

TEXTS = ["Hello world", "", "日本語 🙂 café", "The end"]
INPUT = "\n".join(TEXTS).encode() + b"\n"
FLAT = ["bin", "npy", "llmc"]


def lines(*args, **options):
    return tessera("decode", "--lines", "--skip-special", *args, **options).decode().split("\n")[:-1]


def word_tokenizer(folder, words, special=("</s>",), added=()):
    """A tokenizer.json of whole words, with its special and added tokens after them."""
    tokens = [*words, *special, *added]
    spec = {
        "added_tokens": [
            {"id": tokens.index(token), "content": token, "special": token in special}
            for token in (*special, *added)
        ],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {
            "type": "WordPiece",
            "unk_token": words[0],
            "vocab": {word: i for i, word in enumerate(words)},
        },
    }
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    return folder


WORDS = ["unknown", "one", "two", "three"]


@pytest.mark.parametrize("name", [*FLAT, "megatron", "parquet"])
def test_readers_take_the_tokenizer_from_the_file(tmp_path, name):
    if name == "parquet":
        pyarrow()
    word_tokenizer(tmp_path / "words", WORDS)
    options = ["-t", "words", "--lines", "--eos-id", 4, "--dtype", "u32", "-f", name, "-o", "a"]
    tessera("encode", *options, stdin=b"one two\nthree", cwd=tmp_path)
    path = tmp_path / "a"
    assert lines(path) == ["one two", "three"]
    tessera("pack", path, "-o", tmp_path / "b.npy")
    assert lines(tmp_path / "b.npy") == ["one two", "three"]

    renamed = word_tokenizer(tmp_path / "chat", WORDS, ("<end>", "<user>"), ("<think>",))
    assert lines(path, "-t", renamed) == ["one two", "three"]
    swapped = word_tokenizer(tmp_path / "swapped", ["unknown", "two", "one", "three"])
    for other in "gpt2", swapped:
        for command in ["decode"], ["dump", "--ids"], ["pack"]:
            assert "words, and the vocabulary in use differs" in refused(*command, path, "-t", other)

    (tmp_path / "words").rename(tmp_path / "moved")
    assert "name it with -t" in refused("decode", path)
    assert lines(path, "-t", tmp_path / "moved") == ["one two", "three"]


def test_a_published_tokenizer_is_found_by_its_name(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M"
    hub_file(name, "tokenizer.json")
    tessera("encode", "-t", name, "--lines", "--eos", "-o", tmp_path / "a.bin", stdin=INPUT)
    manifest = json.loads((tmp_path / "a.bin.manifest.json").read_text())
    assert [manifest[key] for key in ("tokenizer", "dtype", "bos_id", "eos_id")] == [name, "u16", None, 0]
    assert lines(tmp_path / "a.bin") == TEXTS


def test_label_words_are_part_of_the_tokenizer(tmp_path):
    (tmp_path / "words").write_text("[IN:A\n")
    tessera("encode", "--labels", "words", "--text", "[IN:A hi", "-o", "a.bin", cwd=tmp_path)
    assert lines(tmp_path / "a.bin") == ["[IN:A hi"]


def test_ids_of_no_known_tokenizer_claim_none(tmp_path):
    tessera("pack", "-o", tmp_path / "a.bin", stdin=b"1 2\n3")
    assert lines(tmp_path / "a.bin", "-t", word_tokenizer(tmp_path / "words", WORDS)) == ["one two", "three"]


@pytest.mark.parametrize("markers", [["--eos"], ["--bos"], ["--bos", "--eos"]])
@pytest.mark.parametrize("limit", [None, 1, 4])
@pytest.mark.parametrize("name", FLAT)
def test_borders_come_from_the_manifest(tmp_path, name, markers, limit):
    split = ["--file-tokens", limit] if limit else []
    tessera("encode", "--lines", *markers, "-f", name, *split, "-o", tmp_path / "a.x", stdin=INPUT)
    for size in 1, 1000:
        assert lines(tmp_path / "a.x", "--batch-tokens", size) == TEXTS
    assert lines(*sorted(tmp_path.iterdir())) == lines(tmp_path) == TEXTS


def test_a_marker_inside_a_document_is_no_border(tmp_path):
    tessera("encode", "--lines", "--eos-id", 13, "-o", tmp_path / "a.bin", stdin=b"a.b\nc")
    assert json.loads((tmp_path / "a.bin.manifest.json").read_text())["borders"] == "none"
    assert lines(tmp_path / "a.bin") == ["a.b.c."]


@pytest.mark.parametrize("markers", [["--eos"], ["--bos"], ["--bos", "--eos"]])
def test_a_jump_keeps_the_documents_numbers(tmp_path, markers):
    sizes = [3, 40_000, 0, 50_000, 2, 30_000]
    text = "\n".join(" a" * size for size in sizes).encode()
    tessera("encode", "--lines", *markers, "--file-tokens", 100_000, "-o", tmp_path / "a.bin", stdin=text)
    places = [(doc, index) for doc, size in enumerate(sizes) for index in range(size + len(markers))]
    last = places.index((5, 0))
    for at in 0, 5, last - 1, last, last + 1, 99_999, 100_000, 100_001, len(places) - 2:
        rows = tessera(
            "dump", "--ids", tmp_path / "a.bin", "--at", at, "--limit", 2, "-f", "jsonl"
        ).splitlines()
        assert [(row["doc"], row["index"]) for row in map(json.loads, rows)] == places[at : at + 2]


def test_a_manifest_that_no_longer_matches_is_not_used(tmp_path):
    path = tmp_path / "a.bin"
    tessera("encode", "--text", "Hello", "--eos", "--dtype", "u32", "-o", path)
    path.write_bytes(struct.pack("<4H", 15496, 995, 15496, 995))
    assert "not used" in warnings("decode", path)
    assert lines(path) == ["Hello worldHello world"]
    manifest = tmp_path / "a.bin.manifest.json"
    manifest.write_text(manifest.read_text()[:200])
    assert "damaged" in refused("decode", path)
    manifest.write_text('{"written_by": "another program"}')
    assert warnings("decode", path) == ""


def test_a_file_may_be_renamed_with_its_manifest_or_linked_to(tmp_path):
    tessera("encode", "--lines", "--eos", "--dtype", "u32", "-o", tmp_path / "a.bin", stdin=INPUT)
    for end in ".bin", ".bin.manifest.json":
        (tmp_path / f"a{end}").rename(tmp_path / f"b{end}")
    (tmp_path / "link.bin").symlink_to("b.bin")
    for name in "b.bin", "b.bin.manifest.json", "link.bin":
        assert lines(tmp_path / name) == TEXTS


def test_a_name_need_not_be_utf8(tmp_path):
    path = bytes(tmp_path) + b"/\xff.bin"
    tessera("encode", "--lines", "--eos", "--file-tokens", 9, "-o", path, stdin=INPUT)
    assert lines(path) == TEXTS


def test_an_output_replaces_the_manifest_of_what_it_replaces(tmp_path):
    tessera("encode", "--text", "a", "-f", "megatron", "-o", tmp_path / "a")
    tessera("encode", "--text", "a", "-o", tmp_path / "a.bin")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.bin", "a.bin.manifest.json"]


@pytest.mark.parametrize("name", FLAT)
def test_documents_do_not_run_together_unasked(tmp_path, name):
    command = ["encode", "--lines", "-f", name, "-o", tmp_path / "a"]
    assert "--no-eos" in refused(*command, stdin=b"a\nb", code=2)
    assert not list(tmp_path.iterdir())
    assert run(*command, stdin=b"a\n").stderr == run(*command, "--no-eos", stdin=b"a\nb").stderr == b""
    assert lines(tmp_path / "a") == ["ab"]


def test_encode_json_is_that_of_count(tmp_path):
    files = [tmp_path / name for name in ("a.txt", "empty.txt", "b.txt")]
    for file, text in zip(files, [INPUT, b"", INPUT * 3], strict=True):
        file.write_bytes(text)
    options = [*files, "--lines", "--eos", "--json"]
    summary = json.loads(tessera("encode", *options, "-o", tmp_path / "a.bin"))
    assert summary == json.loads(tessera("count", *options))
    assert summary["tokens"] == 4 * sum(len(ids_of(text)) + 1 for text in TEXTS)
    assert "standard output" in refused("encode", *options, code=2)


def test_a_pair_that_a_glob_names_is_one_input(tmp_path):
    tessera("encode", "--lines", "--eos", "-f", "megatron", "-o", tmp_path / "a", stdin=INPUT)
    assert lines(*sorted(tmp_path.iterdir())) == TEXTS
    (tmp_path / "a.manifest.json").unlink()
    assert lines(*sorted(tmp_path.iterdir())) == lines(tmp_path) == TEXTS
    assert lines(tmp_path / "a.bin", tmp_path / "a.bin") == TEXTS * 2


@pytest.mark.parametrize(("dtype", "name"), [("<u4", "u32"), ("<i8", "i64")])
def test_bare_ids_of_another_width(tmp_path, dtype, name):
    np.array([15496, 995, EOS], dtype).tofile(path := tmp_path / "a.bin")
    for command in ["decode"], ["dump", "--ids"], ["pack"]:
        assert f"--dtype {name}" in refused(*command, path)
    assert lines(path, "--dtype", name) == ["Hello world"]
    written = tessera("encode", "--text", "Hello world", "--eos", "-f", "bin", "--dtype", name)
    assert written == path.read_bytes()


def test_narrow_ids_under_a_large_vocabulary(tmp_path):
    np.array([15496, 995] * 9, "<u2").tofile(tmp_path / "a.bin")
    assert "--dtype u16" in refused("dump", "--ids", tmp_path / "a.bin", "--special", "<x>=70000")


@pytest.mark.parametrize(("dtype", "code"), [("<u2", 8), ("<i4", 4), ("<u4", 9), ("<i8", 5)])
def test_the_index_of_fairseq(tmp_path, dtype, code):
    np.array([15496, 995, 13], dtype).tofile(tmp_path / "a.bin")
    index = struct.pack("<QBQ2i2q", 1, code, 2, 2, 1, 0, 2 * np.dtype(dtype).itemsize)
    (tmp_path / "a.idx").write_bytes(b"MMIDIDX\0\0" + index)
    assert lines(tmp_path / "a.idx") == ["Hello world", "."]


@pytest.mark.parametrize("lists_documents", [False, True])
def test_ids_in_numbered_pieces_as_pythia_has_them(tmp_path, lists_documents):
    pair = megatron([[[15496, 995]], [[15496, 13]]])
    index = pair[".idx"]
    if not lists_documents:
        index = index[:26] + struct.pack("<Q", 1) + index[34:-16]
    (tmp_path / "document.idx").write_bytes(index)
    for number in range(3):
        (tmp_path / f"document-0000{number}-of-00002.bin").write_bytes(
            pair[".bin"][3 * number : 3 * number + 3]
        )
    for paths in [tmp_path], [tmp_path / "document"], sorted(tmp_path.iterdir()):
        assert lines(*paths) == ["Hello world", "Hello."]
    row = json.loads(tessera("dump", "--ids", tmp_path / "document.idx", "--at", 3, "-f", "jsonl"))
    assert (row["doc"], row["id"]) == (1, 13)
    (tmp_path / "document-00001-of-00002.bin").unlink()
    assert "document-00001" in refused("decode", tmp_path / "document.idx")


@pytest.mark.parametrize(
    "table", [",0,1\n0,15496,995\n", "0,1\n15496,995\n", "0,13\n1,13\n2,13\n", ",0\n0,13\n"]
)
def test_the_numbers_that_pandas_adds_are_no_ids(tmp_path, table):
    (path := tmp_path / "ids.csv").write_text(table)
    assert "index=False" in refused("pack", path)
    path.write_text("15496,995\n13,13\n")
    assert lines(path) == ["Hello world", ".."]


def test_a_flipped_bit_in_parquet_never_gives_other_ids(tmp_path):
    pyarrow()
    rng = random.Random(1)
    ids = "".join(" ".join(str(rng.randrange(50_000)) for _ in range(100)) + "\n" for _ in range(20)).encode()
    tessera("pack", "-o", path := tmp_path / "a.parquet", stdin=ids)
    whole = path.read_bytes()
    for _ in range(20):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        result = run("pack", path)
        assert result.returncode == 1 or result.stdout == ids


@pytest.mark.parametrize(
    "data",
    [
        '[{"ids": [15496, 995]}, {"ids": [13]}]',
        '{"version": 1, "data": [{"ids": [15496, 995]},\n {"ids": [13]}], "more": "]"}\n',
        '{"input_ids": [[15496, 995], [13]]}',
        '{"ids": [1], "ids": [15496, 995]}\n{"ids": "a name", "input_ids": [13]}',
        '{\n "ids": [\n  15496 ,\n  995\n ]\n}\n\ufeff{"\\u0069ds": [13], "x": NaN}',
    ],
)
def test_json_as_other_programs_save_it(data):
    assert lines(stdin=data.encode()) == ["Hello world", "."]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ('{"ids":[15496,995], oops', "line 1: broken JSON"),
        ('{"ids":[13]}\n\n{"ids":[15496,995], oops}', "line 3: broken JSON"),
        ('{"ids":[15496 995]}', "broken JSON"),
        ('{"ids":[15496,]}', "broken JSON"),
        ('[{"ids":[13]}', "not closed"),
        ('[{"ids":[13]} {"ids":[13]}]', "broken JSON"),
        ('{"ids":[1.5]}', "whole numbers"),
        ('{"input_ids":{"0":[13]}}', 'orient="records"'),
    ],
)
def test_broken_json_is_an_error(data, cause):
    assert cause in refused("decode", stdin=data.encode())


def test_a_record_that_is_too_long_to_hold():
    start = b'{"ids":[' + b"15496," * 800_000 + b"13]"
    for end in b"}", b',"offsets":[[0,5]]}':
        assert lines(stdin=start + end + b'\n{"ids":[13]}') == ["Hello" * 800_000 + ".", "."]
    assert "input_ids" in refused("decode", stdin=start + b',"attention_mask":[1]}')


@pytest.mark.parametrize("name", ["llama2", "mistral-v3"])
def test_two_files_of_one_tokenizer_have_one_fingerprint(tmp_path, name):
    model, converted = (public_data(f"tokenizers/{name}{end}") for end in (".model", "-tokenizer.json"))
    tessera("encode", "-t", model, "--text", "Hello world", "-o", tmp_path / "a.bin")
    assert lines(tmp_path / "a.bin", "-t", converted) == ["Hello world"]


def test_a_file_and_a_numbered_set_do_not_take_each_others_manifest(tmp_path):
    single = ["encode", "--text", "a b", "--dtype", "u32", "-o", tmp_path / "a.bin"]
    tessera(*single)
    assert "another name" in refused(*single, "--file-tokens", 1)
    (tmp_path / "a.bin").unlink()
    tessera(*single, "--file-tokens", 1)
    assert "a_000000.bin" in refused(*single)


def test_a_file_that_was_compressed_keeps_its_manifest(tmp_path):
    tessera("encode", "--lines", "--eos", "--dtype", "u32", "-o", tmp_path / "a.bin", stdin=INPUT)
    (tmp_path / "a.bin.gz").write_bytes(gzip.compress((tmp_path / "a.bin").read_bytes()))
    assert lines(tmp_path / "a.bin.gz") == TEXTS


@pytest.mark.parametrize("name", ["a.ids", "a.jsonl"])
def test_text_formats_name_another_tokenizer_in_a_hidden_file(tmp_path, name):
    words, path = word_tokenizer(tmp_path / "words", WORDS), tmp_path / name
    tessera("encode", "-t", words, "--lines", "-o", path, stdin=b"one two\nthree")
    assert {file.name for file in tmp_path.iterdir()} == {"words", name, f".{name}.manifest.json"}
    assert lines(path) == ["one two", "three"]
    assert b"three" in tessera("dump", "--ids", path)
    assert tessera("grep", "-c", "two", path) == b"1\n"
    if name == "a.jsonl":
        assert tessera("decode", "--columns", "ids", path) == b'{"ids":"one two"}\n{"ids":"three"}\n'
    tessera("pack", path, "-o", tmp_path / "b.jsonl")
    assert lines(tmp_path / "b.jsonl") == ["one two", "three"]
    assert "made with the tokenizer" in refused("decode", "-t", "gpt2", path)

    path.write_bytes(path.read_bytes() * 2)
    assert "with -t" in refused("decode", path)
    assert lines("-t", words, path) == ["one two", "three"] * 2

    tessera("encode", "--text", "Hello", "-o", path)
    assert not (tmp_path / f".{name}.manifest.json").exists()
    assert lines(path) == ["Hello"]


def test_a_numbered_set_of_text_shares_one_hidden_manifest(tmp_path):
    options = ["--lines", "--file-tokens", 2, "--force", "-o", tmp_path / "a.jsonl"]
    tessera("encode", "-t", word_tokenizer(tmp_path / "words", WORDS), *options, stdin=b"one two three")
    assert lines(tmp_path / "a.jsonl") == ["one two", "three"]
    assert lines(tmp_path / "a_000001.jsonl") == ["three"]
    tessera("encode", *options, stdin=b"Hello")
    assert {file.name for file in tmp_path.iterdir()} == {"words", "a_000000.jsonl"}


def test_a_set_does_not_keep_the_manifest_of_the_one_that_it_replaces(tmp_path):
    options = ["--lines", "--file-tokens", 2, "--force", "-o", tmp_path / "a.ids"]
    (tmp_path / "labelled.jsonl").write_text('{"prompt": "Hello", "completion": " world"}\n')
    tessera("encode", tmp_path / "labelled.jsonl", *options[1:], "--mask-output", tmp_path / "mask.bin")
    assert (tmp_path / "a.ids.manifest.json").exists()
    tessera("encode", "-t", word_tokenizer(tmp_path / "words", WORDS), *options, stdin=b"one two three")
    assert not (tmp_path / "a.ids.manifest.json").exists()
    assert lines(*sorted(tmp_path.glob("a_*.ids"))) == ["one two", "three"]


def test_replacing_the_first_file_leaves_the_others_their_manifest(tmp_path):
    options = ["-t", word_tokenizer(tmp_path / "words", WORDS), "--file-tokens", 2, "-o", tmp_path / "a.ids"]
    tessera("encode", *options, stdin=b"one two three")
    tessera("encode", "--text", "Hello", "-o", tmp_path / "a_000000.ids")
    assert lines(tmp_path / "a_000001.ids") == ["three"]


def test_ids_from_a_pipe_that_gpt2_lacks_ask_for_the_tokenizer():
    assert "with -t" in refused("decode", stdin=b'{"ids":[15496,100257]}\n')


def test_a_file_of_ids_is_not_counted_as_text(tmp_path):
    tessera("encode", "--text", "Hello world", "-o", path := tmp_path / "a.ids")
    assert "token file" in refused("count", path)
    assert tessera("count", "--binary", path).split()[2] == b"10"
    path.write_text("user-17\nuser-23\n")
    assert tessera("count", path).split()[2] == b"16"


@pytest.mark.parametrize(("name", "output"), [("bin", "a.bin"), ("megatron", "a")])
def test_a_folder_that_lacks_a_file_of_its_set(tmp_path, name, output):
    path = tmp_path / output
    tessera("encode", "--lines", "--eos", "-f", name, "--file-tokens", 2, "-o", path, stdin=b"a\nb\nc")
    assert warnings("decode", tmp_path) == ""
    for file in list(tmp_path.glob("a_000001.*")):
        file.unlink()
    assert "a_000001" in refused("decode", tmp_path)
    assert tessera("decode", tmp_path, "--glob", "*", "--lines", "--skip-special") == b"a\nc\n"


def test_the_name_of_a_set_of_ids_stands_for_its_files(tmp_path):
    tessera("encode", "--lines", "--file-tokens", 1, "-o", tmp_path / "a.ids", stdin=b"a\nb")
    assert lines(tmp_path / "a.ids") == ["a", "b"]
