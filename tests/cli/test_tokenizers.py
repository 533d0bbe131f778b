"""Choosing a tokenizer, and stage one. tools/check/run tokenizer_ids compares ids with the references."""

import base64
import json
import random
import shutil

import pytest
from sentencepiece_file import sentencepiece_model
from support import ROOT, cpu_levels, hub_file, public_data, refused, run, tessera
from tokenizer_files import decoded, ids

# Ids from tiktoken 0.12.
CASES = [json.loads(line) for line in (ROOT / "tests/tokenize/gpt2_cases.jsonl").read_text().splitlines()]
PARSE = "[IN:GET_WEATHER [SL:LOCATION Paris ] ]"
BYPASSED = [58, 1268, 25, 18851, 62, 8845, 45226, 685, 8634, 25, 29701, 6234, 6342, 2361, 2361]


@pytest.fixture
def labels(tmp_path):
    path = tmp_path / "labels.txt"
    path.write_text("[IN:GET_WEATHER\n[SL:LOCATION\n]\n")
    return path


@pytest.fixture
def tiny_json(tmp_path):
    """Writes a tokenizer.json of a, b, Ġ and their merges, with some parts replaced."""

    def write(model=None, **parts):
        vocab = {"a": 0, "b": 1, "Ġ": 2, "ab": 3, "Ġab": 4}
        file = {
            "model": {"type": "BPE", "vocab": vocab, "merges": ["a b", ["Ġ", "ab"]], **(model or {})},
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
            **parts,
        }
        (tmp_path / "tokenizer.json").write_text(json.dumps(file))
        return tmp_path / "tokenizer.json"

    return write


@pytest.mark.parametrize("level", cpu_levels())
def test_cases_that_broke_other_tokenizers(level):
    for case in CASES:
        for chunk in 1, 3, 1 << 16:
            out = tessera(
                "encode", "--chunk-bytes", chunk, stdin=case["text"].encode(), env={"TESSERA_CPU": level}
            )
            assert list(map(int, out.split())) == case["ids"], case["kind"]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [("=" * 10**6, 15625), ("ha" * 200000, 100001), ("\n" * 100000 + "end", 50002)],
    ids=range(3),
)
def test_one_long_piece(text, tokens):
    assert len(ids(text)) == tokens


def test_special_text_is_ordinary_with_one_warning():
    result = run("encode", "--lines", stdin=b"x<|endoftext|>y\n" * 3)
    assert result.stdout.splitlines()[0] == b"87 27 91 437 1659 5239 91 29 88"
    assert result.stderr.count(b"--allow-special") == 1
    assert ids("x<|endoftext|>y", "--allow-special") == [87, 50256, 88]


def test_two_stages_and_the_bypass(labels):
    assert ids(PARSE, "--labels", labels) == [50257, 50258, 6342, 50259, 50259]
    assert decoded([50257, 50258, 6342, 50259, 50259], "--labels", labels) == PARSE
    assert ids(PARSE, "--labels", labels, "--lowercase", "--skip-two-stage") == BYPASSED


def test_the_bypass_wins_over_a_config_file(labels, tmp_path):
    config = tmp_path / "tessera.toml"
    config.write_text(
        f'[decode]\nlines = true\n\n[encode]\nlabels = "{labels}"  # a comment\nlowercase = true\n'
    )
    assert ids(PARSE, "--config", config)[:2] == [50257, 50258]
    assert ids(PARSE, "--config", config, "--skip-two-stage") == BYPASSED
    config.write_text("[encode]\nlabel = 1\n")
    assert "--labels" in refused("encode", "--config", config, code=2)


def test_labels_as_people_save_them(labels):
    labels.write_bytes(b"\xef\xbb\xbf[IN:GET_WEATHER \r\n\r\n[SL:LOCATION\r\n]")
    assert ids(PARSE, "--labels", labels) == [50257, 50258, 6342, 50259, 50259]
    labels.write_text("A\nB\nA\n")
    assert "line 3" in refused("encode", "--labels", labels)
    for content, cause in ("", "no labels"), ("A\u00a0\n", "whitespace"):
        labels.write_text(content)
        assert cause in refused("encode", "--labels", labels)


def test_lowercase_is_pythons():
    text = " Hello\tWORLD\u00a0İSTANBUL ΟΔΟΣ Σ ΑΣ.Α ǅ ẞ\n"
    assert decoded(ids(text, "--lowercase"), "--two-stage") == " ".join(text.lower().split())


def test_split_and_offsets_in_the_original_text():
    out = json.loads(
        tessera(
            "encode", "--split", "[,;]+", "--lowercase", "--offsets", "-f", "jsonl", "--text", ",THE;;World"
        )
    )
    assert out == {"ids": [262, 995], "offsets": [[1, 4], [6, 11]]}
    assert "--split" in refused("encode", "--split", "(", code=2)


def test_a_rank_file_needs_its_pattern(tmp_path):
    tokens = [bytes([byte]) for byte in range(256)] + [b"ab", b"abab"]
    path = tmp_path / "own.tiktoken"
    path.write_bytes(b"".join(b"%s %d\r\n" % (base64.b64encode(token), i) for i, token in enumerate(tokens)))
    assert "--pattern" in refused("encode", "-t", path, code=2)
    assert ids("abab, ab", "-t", path, "--pattern", r"\p{L}+") == [257, 256]
    assert "--eos-id" in refused("encode", "-t", path, "--pattern", ".", "--eos", code=2)
    path.write_text("YQ== 0\nnot a rank\n")
    assert "line 2" in refused("encode", "-t", path)
    path.write_text("YQ== 16000000\n")
    assert "id 16000000 is over the limit" in refused("encode", "-t", path)


@pytest.mark.parametrize(
    ("name", "expected"), [("cl100k", [9906, 1917, 100257]), ("o200k", [13225, 2375, 199999])]
)
def test_rank_files_are_known_by_content(name, expected, tmp_path):
    path = tmp_path / "renamed"
    path.write_bytes(public_data(f"tokenizers/{name}_base.tiktoken").read_bytes().replace(b"\n", b"\r\n"))
    assert ids("Hello world", "-t", path, "--eos") == expected


def test_tokenizer_json(tiny_json):
    assert ids("ab ab b", "-t", tiny_json()) == [3, 4, 2, 1]


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer_config.json"])
def test_a_tokenizers_folder_is_not_overwritten(tiny_json, name):
    folder = tiny_json().parent
    (folder / "tokenizer_config.json").write_text("{}")
    assert "also an input" in refused("encode", "-t", folder, "-o", folder / name, code=2)


def test_a_token_that_is_added_twice_has_one_id(tiny_json):
    added = [{"content": "<x>"}, {"content": "<x>", "lstrip": True}, {"content": "<y>"}]
    assert ids("a <x><y>", "-t", tiny_json(added_tokens=added)) == [0, 5, 6]


def test_deep_json_is_refused(tiny_json):
    path = tiny_json()
    path.write_text('{"model":' + "[" * 10**6)
    assert "128 levels" in refused("encode", "-t", path)


def test_a_byte_without_a_token_is_dropped_with_a_warning(tiny_json):
    result = run("encode", "-t", tiny_json(), "--text", "acb acb")
    assert result.stdout == b"3 4\n" and result.stderr.count(b"0x63") == 1


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("Nmt", {"normalizer": {"type": "Sequence", "normalizers": [{"type": "Nmt"}]}}),
        ("Punctuation", {"pre_tokenizer": {"type": "Punctuation"}}),
        ("WordLevel", {"model": {"type": "WordLevel"}}),
        ("WordPiece after ByteLevel", {"model": {"type": "WordPiece"}}),
        ("dropout", {"model": {"dropout": 0.1}}),
        ("byte_fallback", {"model": {"byte_fallback": True}}),
        ("single_word", {"added_tokens": [{"content": "b", "single_word": True}]}),
        ('"ba"', {"model": {"merges": ["b a"]}}),
    ],
)
def test_other_parts_are_refused_by_name(name, parts, tiny_json):
    assert name in refused("encode", "-t", tiny_json(**parts))


def test_a_damaged_tokenizer_is_one_line(tiny_json):
    path, chooser = tiny_json(), random.Random(1)
    whole = path.read_bytes()
    for _ in range(20):
        path.write_bytes(whole[: chooser.randrange(len(whole))])
        assert str(path) in refused("encode", "-t", path)


def test_hub_names_come_from_the_local_cache(tiny_json, tmp_path):
    env = {"HF_HUB_CACHE": str(tmp_path)}
    assert "hf download some/model" in refused("encode", "-t", "some/model", env=env)
    model = tmp_path / "models--some--model"
    for folder in "refs", "snapshots/abc":
        (model / folder).mkdir(parents=True)
    (model / "refs/main").write_text("abc")
    shutil.copy(tiny_json(), model / "snapshots/abc")
    (model / "snapshots/abc/tokenizer_config.json").write_text('{"eos_token": {"content": "b"}}')
    assert tessera("encode", "-t", "some/model", "--eos", "--text", "ab", env=env) == b"3 1\n"


def test_fairseq_dict(tmp_path):
    path = tmp_path / "dict.txt"
    path.write_text("995 10\n13 9\nmadeupword0000 0\n")
    assert ids("Hello world.", "--dict", path, "--bos", "--eos") == [0, 3, 4, 5, 2]
    assert decoded([0, 3, 4, 5, 2], "--dict", path) == "<s><unk> world.</s>"


def test_robertas_dict():
    assert ids("Hello world", "--dict", public_data("tokenizers/roberta-dict.txt"), "--bos", "--eos") == [
        0,
        31414,
        232,
        2,
    ]


def test_sentencepiece_decodes_and_takes_stage_one(labels):
    model = ("-t", public_data("tokenizers/mistral-v1.model"))
    text = "Hello  wörld 🦉\n"
    assert decoded(ids(text, *model, "--bos"), *model, "--skip-special") == text
    offsets = json.loads(tessera("encode", *model, "--offsets", "-f", "jsonl", "--text", text))["offsets"]
    assert [start for start, _ in offsets] == [0] + [end for _, end in offsets[:-1]]
    assert decoded(ids(PARSE, *model, "--labels", labels), *model, "--labels", labels) == PARSE


def test_a_sentencepiece_model_may_start_like_blank_lines(tmp_path):
    (tmp_path / "model").write_bytes(sentencepiece_model(["</s>", "<unk>", "▁", "a"]))
    assert (tmp_path / "model").read_bytes().startswith(b"\n\r\n")
    assert ids("a a", "-t", tmp_path / "model", "--eos") == [2, 3, 2, 3, 0]


def test_a_model_never_stands_in_for_the_json_beside_it(tiny_json, tmp_path):
    (tmp_path / "spm.model").write_bytes(sentencepiece_model(["a", "b", "▁", "<unk>"]))
    tiny_json(pre_tokenizer={"type": "Punctuation"})
    assert "Punctuation" in refused("encode", "-t", tmp_path)


def test_a_folder_gives_the_ids_of_its_json_and_not_of_its_model():
    t5 = ("-t", hub_file("google-t5/t5-small", "spiece.model").parent, "--allow-special")
    assert ids("a <extra_id_0> b</s>", *t5) == [3, 9, 32099, 3, 115, 1]
    xlm_roberta = hub_file("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model").parent
    assert ids("Hello world", "-t", xlm_roberta, "--bos", "--eos") == [0, 35378, 8999, 2]
