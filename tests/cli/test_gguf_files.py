"""GGUF files as they are published: in parts, and several to a repository."""

import json

import families
import pytest
from families import IDS, KEPT
from family_checks import EXPECTED, refusal
from gguf_models import gguf_bytes, metadata_of, tensors_of
from support import refused, tessera
from tiny_model import losses_of


def vocabulary_with(word):
    """A tokenizer whose token 0 tells one file from another."""
    return {"tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": [word, "▁", *map(str, range(95))]}


def write_parts(folder, stem, count, word="first"):
    """As llama-gguf-split writes them: only the first has the metadata."""
    config = families.config_of("llama")
    metadata = (
        metadata_of(config)
        | vocabulary_with(word)
        | {"tokenizer.ggml.bos_token_id": 0, "tokenizer.ggml.add_bos_token": False}
    )
    tensors = list(tensors_of(config, families.weights_of("llama")).items())
    paths = [folder / f"{stem}-{i + 1:05}-of-{count:05}.gguf" for i in range(count)]
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    for i, path in enumerate(paths):
        own = {"split.no": i, "split.count": count} | ({} if i else metadata)
        path.write_bytes(gguf_bytes(own, dict(tensors[i::count])))
    return paths


def first_token(tokenizer, **settings):
    return tessera("decode", "-t", tokenizer, stdin=b"0", **settings).decode().strip()


def test_any_part_names_the_model(tmp_path):
    paths = write_parts(tmp_path, "m", 3)
    for path in paths[0], paths[2]:
        assert losses_of(path, [IDS])[KEPT] == pytest.approx(EXPECTED["llama"], abs=2e-3)
        assert first_token(path) == "first"


def test_missing_and_renamed_parts(tmp_path):
    paths = write_parts(tmp_path, "m", 3)
    paths[1].unlink()
    assert f"{paths[1]}: this part" in refusal(paths[0])
    assert f"{paths[1]}: this part" in refusal(paths[2])
    assert first_token(paths[0]) == "first"  # a tokenizer needs no other part
    assert "-00001-of-00003.gguf" in refusal(paths[0].rename(tmp_path / "renamed.gguf"))
    assert f"{paths[0]}: this part" in refusal(paths[2])


FILES = [
    "M-Q4_K_M",
    "M-UD-Q4_K_M",
    "M-UD-Q4_K_XL",
    "M-Q4_K",
    "M.q8_0",
    "M_q4_0",
    "M-BF16",
    "M-F16",
    "M-IQ3_XS",
]
FILES += ["mmproj-F16", "mmproj-F32", "imatrix", "a/M-Q2_K", "b/M-Q2_K"]


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    repository = tmp_path / "models--some--M-GGUF"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text("abc")
    (repository / "snapshots/abc").mkdir(parents=True)
    (repository / "snapshots/abc/config.json").write_text("{}")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    return repository / "snapshots/abc"


@pytest.fixture
def quantizations(snapshot):
    for name in FILES:
        (snapshot / name).parent.mkdir(exist_ok=True)
        (snapshot / f"{name}.gguf").write_bytes(gguf_bytes(vocabulary_with(name), {}))
    write_parts(snapshot, "Q6_K/M-Q6_K", 2, "parts")
    return snapshot


def test_a_tag_chooses_a_quantization(quantizations):
    for tag, chosen in {
        "Q4_K_M": "M-Q4_K_M",
        "q4_k": "M-Q4_K",
        "UD-Q4_K_M": "M-UD-Q4_K_M",
        "Q4_K_XL": "M-UD-Q4_K_XL",
        "Q8_0": "M.q8_0",
        "Q4_0": "M_q4_0",
        "F16": "M-F16",
        "Q6_K": "parts",
        "b/M-Q2_K.gguf": "b/M-Q2_K",
    }.items():
        assert first_token(f"some/M-GGUF:{tag}") == chosen
    for name in "some/M-GGUF@abc", "hf.co/some/M-GGUF", quantizations:
        assert first_token(f"{name}:BF16") == "M-BF16"


def test_a_tag_names_a_model_and_a_baseline(quantizations):
    name = "some/M-GGUF:Q6_K"
    summary = json.loads(
        tessera("eval", "--model", name, "--baseline", name, "--ids", "--json", stdin=b"1 2 3")
    )
    assert (summary["tokens"], summary["kl"]) == (3, pytest.approx(0, abs=1e-6))


def test_a_missing_or_ambiguous_tag_lists_the_choices(quantizations):
    for tag in "F32", "Q3_XS":
        message = refusal(f"some/M-GGUF:{tag}")
        assert "M-Q4_K_M.gguf" in message and "mmproj" not in message
        assert f"hf download some/M-GGUF --include '*{tag}*'" in message
    assert "could be a/M-Q2_K.gguf, b/M-Q2_K.gguf;" in refused(
        "count", "-t", "some/M-GGUF:Q2_K", "--text", "a"
    )
    assert "M-BF16.gguf, M-F16.gguf" in refusal("some/M-GGUF")
    assert "hf download some/other --include '*Q8_0*'" in refusal("some/other:Q8_0")


def test_a_repository_with_one_model_needs_no_tag(snapshot):
    write_parts(snapshot, "M-Q8_0", 2)
    (snapshot / "mmproj-F16.gguf").write_bytes(b"GGUF")
    assert first_token("some/M-GGUF") == "first"
