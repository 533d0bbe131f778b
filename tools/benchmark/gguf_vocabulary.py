"""Writes a published tokenizer as a GGUF file with a vocabulary only, as llama.cpp's converter does."""

import json
from pathlib import Path
from typing import Any

from published import Published

# llama.cpp's name for the pre-tokenizer of each.
GGUF_SOURCES = {"SmolLM2": "smollm", "DeepSeek": "deepseek-v3", "Llama 2 .model": "default"}


def add_byte_level(writer: Any, path: Path) -> None:
    from gguf import TokenType

    file = json.loads(path.read_text())
    tokens = {id: (text, TokenType.NORMAL) for text, id in file["model"]["vocab"].items()}
    for token in file["added_tokens"]:
        tokens[token["id"]] = (
            token["content"],
            TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED,
        )
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list([tokens[id][0] for id in range(len(tokens))])
    writer.add_token_types([tokens[id][1] for id in range(len(tokens))])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in file["model"]["merges"]])


def add_sentencepiece(writer: Any, path: Path) -> None:
    import sentencepiece
    from gguf import TokenType

    model = sentencepiece.SentencePieceProcessor(model_file=str(path))
    tests = {
        TokenType.UNKNOWN: model.is_unknown,
        TokenType.CONTROL: model.is_control,
        TokenType.BYTE: model.is_byte,
    }
    ids = range(len(model))
    writer.add_tokenizer_model("llama")
    writer.add_token_list([model.id_to_piece(id) for id in ids])
    writer.add_token_scores([model.get_score(id) for id in ids])
    writer.add_token_types(
        [next((kind for kind in tests if tests[kind](id)), TokenType.NORMAL) for id in ids]
    )


def write_gguf(tokenizer: Published, path: Path) -> Path:
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_pre(GGUF_SOURCES[tokenizer.name])
    (add_byte_level if tokenizer.path.suffix == ".json" else add_sentencepiece)(writer, tokenizer.path)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path
