"""Rank files with their patterns and special tokens, tekken.json, and the tokenizer in a GGUF file."""

import base64
import json
import os
from pathlib import Path

import pytest
from gguf_models import gguf_bytes
from support import hub_file, public_data, refused, tessera
from tokenizer_files import BYTE_OF, decoded, ids, r50k, rank_lines, save

BYTES = [bytes([byte]) for byte in range(256)]


@pytest.fixture(scope="module")
def r50k_file(tmp_path_factory):
    return save(tmp_path_factory.mktemp("ranks"), {"r50k": r50k()}) / "r50k"


def llama_ranks(version):
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "tessera")
    found = sorted(cache.glob(f"packages/llama-models*/llama_models/llama{version}/tokenizer.model"))
    if not found:
        pytest.skip("needs the llama-models package, which tools/check/run tokenizer_ids installs")
    return found[0]


def test_llamas_rank_files():
    assert ids("hi", "-t", llama_ranks(3), "--eos") == [6151, 128001]
    assert ids("<|eot_id|>", "-t", llama_ranks(3).parent, "--allow-special", "--bos") == [128000, 128009]
    last = "<|reasoning_thinking_end|><|reserved_special_token_903|>"
    assert decoded([201143, 202047], "-t", llama_ranks(4)) == last


def test_qwens_and_kimis_rank_files(tmp_path):
    qwen, kimi = (public_data(f"tokenizers/{name}.tiktoken") for name in ("qwen", "kimi-k2"))
    assert ids("12<|im_end|>", "-t", qwen, "--allow-special", "--eos") == [16, 17, 151645, 151643]
    assert ids("<|im_middle|>[PAD]", "-t", kimi, "--allow-special", "--eos") == [163601, 163839, 163585]
    config = {"eos_token": "<end>", "added_tokens_decoder": {163606: {"content": "<end>", "special": True}}}
    save(tmp_path, {"tiktoken.model": kimi, "tokenizer_config.json": config})
    assert ids("[BOS]", "-t", tmp_path, "--allow-special", "--eos") == [163584, 163606]


def test_special_declares_a_token(r50k_file):
    special = ["--special", "<|fim_prefix|>=50281", "--special", "a=b=50257"]
    for options in ["-t", r50k_file, *special], special:
        assert ids("<|fim_prefix|>a a=b", *options, "--allow-special") == [50281, 64, 220, 50257]
        assert 50281 not in ids("<|fim_prefix|>", *options)
        assert decoded([50281, 64], *options) == "<|fim_prefix|>a"
    assert ids("<eos>", "--special", "<eos>=50256", "--allow-special", "--eos") == [50256, 50256]
    assert decoded([64, 65], "--special", "a=64", "--skip-special") == "b"


def test_p50k_as_p50k_edit():
    options = ["-t", public_data("tokenizers/p50k_base.tiktoken"), "--special", "<|fim_prefix|>=50281"]
    assert ids("<|fim_prefix|>a", *options, "--allow-special") == [50281, 64]


def test_special_follows_the_numbering_of_a_dict():
    options = ["--dict", public_data("tokenizers/roberta-dict.txt"), "--special", "<mask>=50264"]
    assert decoded([0, 347, 2923, 50264, 2], *options) == "<s>Cats<mask></s>"
    assert ids("Cats<mask>", *options, "--allow-special") == [347, 2923, 50264]
    assert "in use" in refused("encode", *options[:3], "<mask>=347", code=2)


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        (["<x>"], "TEXT=ID"),
        (["=7"], "TEXT=ID"),
        (["<x>=-1"], "TEXT=ID"),
        (["<x>=3000000"], "limit"),
        (["<x>=64"], "ordinary token"),
        (["<|endoftext|>=50300"], "token 50256 already"),
        (["<x>=50300", "<y>=50300"], "contradicts"),
    ],
)
def test_a_bad_special_is_refused(declared, cause):
    error = refused("encode", *(word for each in declared for word in ("--special", each)), code=2)
    assert "--special" in error and cause in error


def test_a_pattern_means_what_it_means_to_tiktoken(r50k_file):
    assert ids("中。", "-t", r50k_file, "--pattern", r"\p{Han}+") == [40792]
    assert ids("12345", "-t", r50k_file, "--pattern", r"\p{N}{,3}") == [10163, 2231]
    for pattern, cause in (
        (r"\p{Emoji}", "Emoji"),
        (r"a\K", r"\K"),
        ("(" * 99, "64 deep"),
        ("[a", "missing ]"),
        ("cl100k_base", "is a name"),
    ):
        assert cause in refused("encode", "-t", r50k_file, "--pattern", pattern, code=2)


# What `tokenizers` 0.23 keeps of each text.
@pytest.mark.parametrize(
    ("pattern", "text", "kept"),
    [
        ("(?m)a.b", "a\nb c", "a\nb"),
        (r"\w+", "a²\u200db-", "a²b"),
        ("^.", "ab\ncd", "ac"),
        (r"\h", "a g", "a"),
    ],
)
def test_a_split_means_what_it_means_to_oniguruma(tmp_path, pattern, text, kept):
    steps = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Removed", "invert": True},
        {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
    ]
    file = {
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "model": {"type": "BPE", "vocab": BYTE_OF, "merges": []},
    }
    assert bytes(ids(text, "-t", save(tmp_path, {"tokenizer.json": file}))) == kept.encode()


def tekken(**changes):
    tokens = [*BYTES, b"ab", b"abc"]
    vocab = [{"rank": i, "token_bytes": base64.b64encode(token).decode()} for i, token in enumerate(tokens)]
    config = {"pattern": r"\w+", "default_vocab_size": 287, "default_num_special_tokens": 30, "version": "v3"}
    return {"config": config, "vocab": vocab} | changes


def test_tekken_json(tmp_path):
    save(tmp_path, {"tekken.json": tekken()})
    # The ranks follow 30 special tokens, and the last is past the vocabulary's size.
    assert ids("abc[INST]", "-t", tmp_path, "--bos", "--eos", "--allow-special") == [1, 286, 129, 3, 2]
    assert decoded([19, 29], "-t", tmp_path) == "[TOOL_CONTENT]<SPECIAL_29>"
    special = [{"rank": 0, "token_str": "</s>"}, {"rank": 1, "token_str": "[THINK]"}]
    save(
        tmp_path, {"renamed": "\ufeff" + json.dumps(tekken(special_tokens=special), sort_keys=True, indent=1)}
    )
    assert ids("[THINK]", "-t", tmp_path / "renamed", "--eos", "--allow-special") == [1, 0]


def test_a_damaged_tekken_json_is_refused(tmp_path):
    whole = tekken()
    for file, cause in [
        (json.dumps(whole)[:4000], "not a whole tekken.json"),
        (whole | {"vocab": whole["vocab"][:200]}, "too few"),
        (whole | {"vocab": whole["vocab"][1:]}, "entry 0 has rank 1"),
        (whole | {"config": whole["config"] | {"default_num_special_tokens": 2**40}}, "limit"),
    ]:
        assert cause in refused("encode", "-t", save(tmp_path, {"tekken.json": file}))


def test_a_rank_file_in_a_folder_takes_the_listed_ids(tmp_path):
    listed = {"added_tokens_decoder": {300: {"content": "<end>", "special": True}}, "eos_token": "<end>"}
    save(tmp_path, {"own.tiktoken": rank_lines(BYTES), "tokenizer_config.json": listed})
    assert ids("a", "-t", tmp_path, "--pattern", ".", "--eos") == [97, 300]


def write_gguf(folder, **fields):
    metadata = {f"tokenizer.ggml.{key}": value for key, value in fields.items()}
    (folder / "vocabulary.gguf").write_bytes(gguf_bytes(metadata, {}))
    return folder / "vocabulary.gguf"


BYTE_LEVEL = {
    "model": "gpt2",
    "pre": "gpt-2",
    "tokens": ["a", "1", "Ġ", "11", "Ġa", "<end>", "<a b>"],
    "token_type": [1, 1, 1, 1, 1, 3, 4],
    "merges": ["1 1", "Ġ a"],
    "eos_token_id": 5,
}


def test_a_byte_level_vocabulary_in_gguf(tmp_path):
    assert ids("11 a<a b>", "-t", write_gguf(tmp_path, **BYTE_LEVEL), "--eos") == [3, 4, 6, 5]
    path = write_gguf(tmp_path, **BYTE_LEVEL | {"pre": "smollm"})
    assert ids("11<end>", "-t", path, "--allow-special") == [1, 1, 5]
    assert decoded([4, 6, 5], "-t", path, "--skip-special") == " a<a b>"


def test_gguf_tokens_that_look_like_control_tokens_are_special(tmp_path):
    fields = BYTE_LEVEL | {
        "tokens": [*"</s>", "</s>", "<a>"],
        "token_type": [1, 1, 1, 1, 4, 4],
        "merges": ["< /"],
    }
    fields |= {"tokens": [*fields["tokens"], "</"], "token_type": [*fields["token_type"], 1]}
    path = write_gguf(tmp_path, **fields)
    assert ids("</s><a>", "-t", path) == [6, 2, 3, 5]
    assert ids("</s><a>", "-t", path, "--allow-special") == [4, 5]


def test_gguf_pre_tokenizers_of_several_regexes(tmp_path):
    assert ids("11111", "-t", write_gguf(tmp_path, **BYTE_LEVEL | {"pre": "falcon"})) == [3, 1, 3]
    assert ids("11 a", "-t", write_gguf(tmp_path, **BYTE_LEVEL | {"pre": "deepseek-coder"})) == [1, 1, 4]
    path = write_gguf(tmp_path, **{key: value for key, value in BYTE_LEVEL.items() if key != "pre"})
    assert "names no pre-tokenizer" in refused("encode", "-t", path, "--text", "a")


def test_gpt_neox_in_an_old_gguf_file_that_names_no_pre_tokenizer(tmp_path):
    original = hub_file("EleutherAI/pythia-160m", "tokenizer.json")
    saved = json.loads(original.read_text())
    numbers = saved["model"]["vocab"] | {token["content"]: token["id"] for token in saved["added_tokens"]}
    metadata = {
        "general.architecture": "gptneox",
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.tokens": [*sorted(numbers, key=numbers.get), "[PAD50277]"],
        "tokenizer.ggml.token_type": [3] * 2 + [1] * 50252 + [4] * 24,
        "tokenizer.ggml.merges": saved["model"]["merges"],
    }
    (tmp_path / "old.gguf").write_bytes(gguf_bytes(metadata, {}))
    text = "It's 1234567 cafe\u0301s...\n       [PAD50277] a+=b"
    assert ids(text, "-t", tmp_path / "old.gguf") == ids(text, "-t", original)


def test_a_wordpiece_vocabulary_in_gguf(tmp_path):
    fields = {"tokens": ["[UNK]", "▁play", "ing"], "token_type": [3, 1, 1], "unknown_token_id": 0}
    assert ids("Playing ing", "-t", write_gguf(tmp_path, model="bert", **fields)) == [1, 2, 0]


def test_added_and_renamed_tokens_decode_to_their_text(tmp_path):
    path = write_gguf(tmp_path, **BYTE_LEVEL | {"tokens": [*BYTE_LEVEL["tokens"][:-1], "café"]})
    assert decoded(ids("café", "-t", path), "-t", path) == "café"
    assert decoded([5], "-t", path, "--special", "<é>=5") == "<é>"


def test_a_sentencepiece_vocabulary_in_gguf(tmp_path):
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b", "▁a", "ab"]
    fields = {
        "model": "llama",
        "tokens": tokens,
        "token_type": [2, 3, 3, *[6] * 256, *[1] * 5],
        "scores": [0.0] * 262 + [-2.0, -1.0],
    }
    path = write_gguf(tmp_path, **fields)
    assert ids("ab a\n", "-t", path, "--bos") == [1, 259, 263, 262, 13]
    assert tessera("decode", "-t", path, stdin=b"259 263 262 13") == b"ab a\n"
    assert ids("a", "-t", write_gguf(tmp_path, **fields, add_space_prefix=False)) == [260]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"pre": "chameleon"}, '"chameleon"'),
        ({"model": "rwkv"}, '"rwkv"'),
        ({"token_type": [1]}, "1 entries for 7 tokens"),
        ({"eos_token_id": 7}, "eos_token_id"),
        ({"merges": ["a a"]}, '"aa"'),
    ],
)
def test_other_gguf_vocabularies_are_refused(tmp_path, changes, cause):
    error = refused("encode", "-t", write_gguf(tmp_path, **BYTE_LEVEL | changes))
    assert "vocabulary.gguf" in error and cause in error
