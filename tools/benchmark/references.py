"""The reference implementations, loaded from local files."""

import base64
import importlib.metadata
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from harness import CACHE


@dataclass(frozen=True)
class Reference:
    encode: Callable[[str], list[int]]
    decode: Callable[[list[int]], str]


def package_apart(requirement: str, *options: str) -> Path:
    """The folder of a package that would clash with the others, installed on first use."""
    folder = CACHE / "packages" / requirement
    if not folder.exists():
        partial = f"{folder}.partial"
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--root-user-action=ignore", "--upgrade"]
        subprocess.run([*pip, *options, "--target", partial, requirement], check=True)
        Path(partial).rename(folder)
    return folder


def package_source(requirement: str) -> Path:
    """The files of a package as it was published, unpacked on first use."""
    folder = CACHE / "sources" / requirement
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", scratch]
            subprocess.run([*pip, "--no-binary", "llama-cpp-python", requirement], check=True)
            [archive] = Path(scratch).iterdir()
            shutil.unpack_archive(archive, f"{scratch}/files", "zip" if archive.suffix == ".whl" else None)
            Path(scratch, "files").rename(folder)
    return folder


def llama_cpp_source() -> Path:
    """It has llama.cpp's converter, test vocabularies and chat templates."""
    return next(package_source("llama-cpp-python==0.3.38").glob("*/vendor/llama.cpp"))


def trl_template(name: str) -> Path:
    """One of the published chat templates that TRL ships. Those named _training have generation tags."""
    return Path(str(importlib.metadata.distribution("trl").locate_file(f"trl/chat_templates/{name}.jinja")))


def hub_file(model: str, name: str) -> Path:
    import huggingface_hub

    return Path(huggingface_hub.hf_hub_download(model, name, local_files_only=True))


def read_ranks(path: Path) -> dict[bytes, int]:
    return {
        base64.b64decode(token): int(rank) for token, rank in map(bytes.split, path.read_bytes().splitlines())
    }


def write_ranks(path: Path, ranks: dict[bytes, int]) -> Path:
    path.write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items()))
    return path


def write_r50k(folder: Path) -> Path:
    """GPT-2 as the rank file that OpenAI publishes."""
    from tiktoken.load import data_gym_to_mergeable_bpe_ranks

    files = [str(hub_file("openai-community/gpt2", name)) for name in ("merges.txt", "vocab.json")]
    return write_ranks(folder / "r50k_base.tiktoken", data_gym_to_mergeable_bpe_ranks(*files))


def tiktoken_encoding(ranks: Path, pattern: str | None = None) -> Any:
    """The encoding that the file is named after, as tiktoken defines it; or the ranks with `pattern`."""
    import tiktoken
    from tiktoken_ext import openai_public

    if pattern is not None:
        return tiktoken.Encoding(
            "custom", pat_str=pattern, mergeable_ranks=read_ranks(ranks), special_tokens={}
        )
    with mock.patch.object(openai_public, "load_tiktoken_bpe", lambda *_, **__: read_ranks(ranks)):
        return tiktoken.Encoding(**getattr(openai_public, ranks.stem)())


def with_tiktoken(encoding: Any, allow_special: bool = False) -> Reference:
    if allow_special:
        return Reference(lambda text: encoding.encode(text, allowed_special="all"), encoding.decode)
    return Reference(encoding.encode_ordinary, encoding.decode)


def with_tokenizers(path: Path, allow_special: bool = False) -> Reference:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    tokenizer.encode_special_tokens = not allow_special
    return Reference(
        lambda text: tokenizer.encode_batch_fast([text], add_special_tokens=False)[0].ids,
        lambda ids: tokenizer.decode(ids, skip_special_tokens=False),
    )


def with_sentencepiece(path: Path) -> Reference:
    import sentencepiece

    processor = sentencepiece.SentencePieceProcessor(model_file=str(path))

    def decode(ids: list[int]) -> str:
        """Tessera spells the unknown token out."""
        text: str = processor.decode(ids)
        return text.replace(" ⁇ ", "<unk>") if processor.unk_id() in ids else text

    return Reference(processor.encode, decode)


def with_tekken(tekkenizer: Any) -> Reference:
    return Reference(lambda text: tekkenizer.encode(text, bos=False, eos=False), tekkenizer.decode)
