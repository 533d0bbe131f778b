"""Folders as transformers reads them. The ids are those of transformers 5.17.

tools/check/run tokenizer_folders compares many more with transformers itself.
"""

import json

import pytest
from support import hub_file, public_data, refused, warnings
from tokenizer_files import GPT2_MERGES, decoded, gpt2_json, gpt2_vocab, ids, save

CONFIG, MAP = "tokenizer_config.json", "special_tokens_map.json"


@pytest.fixture
def pair(tmp_path):
    return save(tmp_path, {"vocab.json": gpt2_vocab(), "merges.txt": GPT2_MERGES})


@pytest.fixture
def whole(tmp_path):
    return save(tmp_path, {"tokenizer.json": gpt2_json()})


def listing(tokens):
    """An added_tokens_decoder in which the tokens in angle brackets are special."""
    entries = {id: {"content": text, "special": text.startswith("<")} for id, text in tokens.items()}
    return {"added_tokens_decoder": entries}


def warned(folder):
    return warnings("encode", "-t", folder, "--text", "a").splitlines()


def test_added_tokens_json_and_the_map(pair):
    added = {"<go>": 50257, "<stop>": 50258}
    save(pair, {"added_tokens.json": added, MAP: {"bos_token": "<go>", "eos_token": {"content": "<stop>"}}})
    assert ids("<go>hi", "-t", pair, "--allow-special", "--eos") == [50257, 5303, 50258]
    assert decoded([50257, 5303, 50258], "-t", pair, "--skip-special") == "hi"


@pytest.mark.parametrize("file", ["", "tokenizer.json"])
def test_added_tokens_decoder(whole, file):
    save(whole, {CONFIG: listing({50257: "<stop>", 50258: "zorbix"})})
    assert ids("a zorbix<stop>", "-t", whole / file, "--allow-special") == [64, 220, 50258, 50257]
    assert warned(whole) == []


def test_a_listed_id_that_transformers_ignores_gets_a_warning(whole):
    save(whole, {CONFIG: listing({50300: "zorbix"})})
    assert ids("zorbix", "-t", whole) == [50257]
    (warning,) = warned(whole)
    assert "zorbix is listed as id 50300" in warning


def test_the_map_names_eos_unless_there_is_an_added_tokens_decoder(pair):
    save(pair, {CONFIG: {"eos_token": "!"}, MAP: {"eos_token": "#"}, "config.json": {"eos_token_id": 3}})
    assert ids("hi", "-t", pair, "--eos") == [5303, 2]
    save(pair, {CONFIG: {"eos_token": "!"} | listing({})})
    assert ids("hi", "-t", pair, "--eos") == [5303, 0]
    save(pair, {CONFIG: {}, MAP: {}})
    assert ids("hi", "-t", pair, "--eos") == [5303, 3]


def test_berts_cls_and_sep_win_over_the_ids_in_the_models_config(tmp_path):
    config = {"model_type": "bert", "bos_token_id": 0, "eos_token_id": 2}
    save(tmp_path, {"vocab.txt": "[PAD]\n[UNK]\nhi\n[CLS]\n[SEP]\n[MASK]\n", "config.json": config})
    assert ids("hi", "-t", tmp_path, "--bos", "--eos") == [3, 2, 4]


def test_a_declared_eos_is_never_replaced(whole):
    save(whole, {CONFIG: {"eos_token": "<stop>"}})
    assert "<stop> is not in the vocabulary" in refused("encode", "-t", whole, "--eos")
    assert ids("hi", "-t", whole, "--eos", "--special", "<stop>=50300") == [5303, 50300]


@pytest.mark.parametrize(
    "files", [{CONFIG: {"tokenizer_class": "Qwen2TokenizerFast"}}, {"config.json": {"model_type": "qwen2"}}]
)
def test_the_class_supplies_the_steps(pair, files):
    assert ids("In 2024", "-t", save(pair, files)) == [818, 220, 17, 15, 17, 19]


def test_classes_that_we_do_not_know(pair):
    assert warned(pair) == []
    assert ids("In 2024", "-t", pair, "--eos") == [818, 48609, 50256]
    for name in "HomeMadeTokenizer", "CLIPTokenizer", "LlamaTokenizer":
        save(pair, {CONFIG: {"tokenizer_class": name}})
        assert f"{name} are not known" in refused("encode", "-t", pair)


def test_the_model_file_of_an_unknown_class_is_read_when_it_is_named(tmp_path):
    files = {"tokenizer.model": public_data("tokenizers/llama2.model"), CONFIG: {"tokenizer_class": "Own"}}
    assert "own file" in refused("encode", "-t", save(tmp_path, files))
    assert ids("Hello", "-t", tmp_path / "tokenizer.model") == [15043]


@pytest.mark.parametrize(("name", "expected"), [("GPT2Tokenizer", 18435), ("PreTrainedTokenizerFast", 15496)])
def test_a_class_takes_its_settings_from_the_config(whole, name, expected):
    save(whole, {CONFIG: {"tokenizer_class": name, "add_prefix_space": True}})
    assert ids("Hello", "-t", whole) == [expected]
    assert warned(whole) == []


def test_bos_is_the_token_that_the_post_processor_adds(tmp_path):
    single = [{"SpecialToken": {"id": "!", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    table = {"!": {"id": "!", "ids": [0], "tokens": ["!"]}}
    processor = {"type": "TemplateProcessing", "single": single, "pair": single, "special_tokens": table}
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<|endoftext|>"}
    save(
        tmp_path, {"tokenizer.json": json.loads(gpt2_json()) | {"post_processor": processor}, CONFIG: config}
    )
    assert ids("hi", "-t", tmp_path, "--bos") == [0, 5303]


@pytest.mark.parametrize("name", [CONFIG, "config.json"])
def test_pythons_infinity_and_nan(whole, name):
    save(whole, {name: '{"a": [Infinity, -Infinity, NaN], "b": "\\" NaN", "eos_token_id": 7}'})
    assert ids("hi", "-t", whole, "--eos") == [5303, 7]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (CONFIG, "[]"),
        (CONFIG, '{"added_tokens_decoder": {"x": {"content": "a"}}}'),
        (CONFIG, '{"add_prefix_space": "yes"}'),
        (MAP, '{"eos_token": 5}'),
        ("added_tokens.json", '{"a": -1}'),
        ("added_tokens.json", '{"a": 1'),
    ],
)
def test_a_damaged_side_file_is_named(whole, name, content):
    assert name in refused("encode", "-t", save(whole, {name: content}))


def test_a_side_file_is_not_overwritten(pair):
    save(pair, {"added_tokens.json": {}})
    assert "also an input" in refused("encode", "-t", pair, "-o", pair / "added_tokens.json", code=2)


def test_llamas_class_over_a_model_file(tmp_path):
    config = {"tokenizer_class": "LlamaTokenizer", "eos_token": "<|done|>"}
    config |= listing({32000: "<|turn|>", 32001: "<|done|>"})
    save(tmp_path, {"tokenizer.model": public_data("tokenizers/llama2.model"), CONFIG: config})
    assert ids("<|turn|>guest", "-t", tmp_path, "--allow-special", "--eos") == [32000, 2543, 342, 32001]


def test_tokenizer_json_decides_beside_a_model_file(tmp_path):
    files = {"tokenizer.json": "mistral-v3-tokenizer.json", "tokenizer.model": "mistral-v3.model"}
    save(tmp_path, {name: public_data(f"tokenizers/{source}") for name, source in files.items()})
    assert ids("[INST]Go[/INST]Yes", "-t", tmp_path, "--allow-special") == [3, 8348, 4, 6381]
    save(tmp_path, {CONFIG: {"eos_token": "[/INST]"}})
    assert ids("Go", "-t", tmp_path, "--eos")[-1] == 4


def test_llama_saved_without_a_prefix_space(tmp_path):
    file = json.loads(public_data("tokenizers/llama2-tokenizer.json").read_text())
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "never", "split": False}
    files = {
        "tokenizer.json": file | {"normalizer": None, "pre_tokenizer": metaspace},
        "tokenizer.model": public_data("tokenizers/llama2.model"),
        CONFIG: {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False},
    }
    assert ids("Rain fell", "-t", save(tmp_path, files)) == [29934, 475, 8379]
    (tmp_path / "tokenizer.json").unlink()
    assert ids("Rain fell", "-t", tmp_path) == [29934, 475, 8379]


@pytest.mark.parametrize(
    ("model", "file", "text", "expected"),
    [
        ("google-t5/t5-small", "spiece.model", "Hello<extra_id_0>", [8774, 32099]),
        ("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model", "Hello<mask>", [35378, 250001]),
        ("google-bert/bert-base-uncased", "vocab.txt", "Héllo[MASK]", [7592, 103]),
    ],
)
def test_a_hub_folder_without_its_tokenizer_json(tmp_path, model, file, text, expected):
    save(tmp_path, {name: hub_file(model, name) for name in (file, "config.json")})
    assert ids(text, "-t", tmp_path, "--allow-special") == expected
