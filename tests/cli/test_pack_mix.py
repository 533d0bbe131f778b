"""`pack --mix` and `--tokens`: a source gets its share of the tokens, in whole passes and a random part."""

import json
import random
from collections import Counter

import pytest
from packed_rows import load_records, memory_options, unpacked
from plain_gpt2 import EOS
from support import public_data, refused, run, seeds, tessera
from token_formats import ALL_FORMATS, contents, load, save


def source_documents(generator, source, count, longest):
    """Each begins with the number of its source, and then its own."""
    return [[source, number, *[7] * generator.randrange(longest - 2), EOS] for number in range(count)]


@pytest.mark.parametrize("seed", seeds(24))
def test_shares_are_within_one_document(tmp_path, seed):
    generator = random.Random(seed)
    sources = [
        source_documents(generator, number, generator.choice([20, 200]), generator.choice([3, 40]))
        for number in range(generator.choice([1, 2, 4]))
    ]
    paths = [save(tmp_path / f"in{i}", generator.choice(ALL_FORMATS), own) for i, own in enumerate(sources)]
    weights = [generator.choice([0.5, 1, 3, 60]) for _ in sources]
    total = generator.choice([None, 300, 20_000])
    command = ["pack", *(f"--mix={weight}:{path}" for weight, path in zip(weights, paths, strict=True))]
    command += [
        "--seed",
        seed,
        "--json",
        "-o",
        tmp_path / "train.ids",
        *(["--tokens", total] if total else []),
    ]
    if seed % 2:
        command += ["--holdout", 0.3, "--holdout-output", tmp_path / "val.ids"]
    summary = json.loads(tessera(*command, *memory_options(generator)))

    train = load(tmp_path / "train.ids", "ids")
    val = load(tmp_path / "val.ids", "ids") if seed % 2 else []
    copies = Counter(map(tuple, train))
    assert len(set(map(tuple, val))) == len(val) and not any(tuple(document) in copies for document in val)
    pools = [[document for document in own if document not in val] for own in sources]
    sizes = [sum(map(len, pool)) for pool in pools]
    shares = [weight / sum(weights) for weight in weights]
    wanted = total or min(size / share for size, share in zip(sizes, shares, strict=True))
    for pool, size, share, path, reported in zip(
        pools, sizes, shares, paths, summary["sources"], strict=True
    ):
        counts = [copies.pop(tuple(document), 0) for document in pool]
        tokens = sum(count * len(document) for count, document in zip(counts, pool, strict=True))
        assert abs(tokens - share * wanted) <= max(map(len, pool))
        assert max(counts) - min(counts) <= 1 and (total or max(counts) == 1)
        assert reported == {"path": str(path), "tokens": tokens, "epochs": pytest.approx(tokens / size)}
    assert not copies
    assert total or 1 in [source["epochs"] for source in summary["sources"]]
    assert (summary["tokens"], summary["documents"]) == (sum(map(len, train)), len(train))

    before = contents(tmp_path)
    tessera(*command, *memory_options(generator))
    assert contents(tmp_path) == before


def test_the_part_is_random_and_the_sources_are_shuffled_together(tmp_path):
    a, b = (save(tmp_path / str(i), "bin", [[i, number, EOS] for number in range(1000)]) for i in (0, 1))
    tessera("pack", "--mix", f"1:{a}", "--mix", f"1:{b}", "--tokens", "1.2k", "-o", tmp_path / "out.ids")
    documents = load(tmp_path / "out.ids", "ids")
    taken = [{number for source, number, _ in documents if source == i} for i in (0, 1)]
    assert [len(numbers) for numbers in taken] == [200, 200] and len(taken[0] & taken[1]) < 70
    assert all(420 < sum(numbers) / 200 < 580 for numbers in taken)  # four standard errors
    assert 80 < sum(source for source, _, _ in documents[:200]) < 120


def test_a_mixture_of_one_source_is_its_shuffle(tmp_path):
    path = save(tmp_path / "a", "bin", source_documents(random.Random(0), 0, 50, 9))
    assert tessera("pack", "--mix", f"100%:{path}") == tessera("pack", path, "--shuffle")


def test_tokens_alone_repeats_the_input_in_order():
    documents = tessera("pack", "--tokens", 16, stdin=b"1 1\n2 2\n3 3\n").splitlines()
    assert documents[:6] == [b"1 1", b"2 2", b"3 3"] * 2
    assert len(documents) == 8 and documents[6] < documents[7]


def test_shares_count_the_tokens_that_fit(tmp_path):
    long = save(tmp_path / "long", "ids", [[1] * 100] * 30)
    short = save(tmp_path / "short", "ids", [[2] * 5] * 100)
    options = ["--length", 10, "--fit", "--overlong", "truncate", "-o", tmp_path / "out.jsonl"]
    tessera("pack", "--mix", f"1:{long}", "--mix", f"1:{short}", *options)
    documents = unpacked(load_records(tmp_path / "out.jsonl"))
    assert Counter(token for ids in documents for token in ids) == {1: 300, 2: 300}


def test_a_source_may_be_a_numbered_set_or_a_folder(tmp_path):
    (tmp_path / "code").mkdir()
    for number in 1, 2:
        save(tmp_path / "code" / f"{number}.parquet", "parquet", [[number, number, EOS]])
    options = ["--lines", "--eos", "--file-tokens", 2, "-o", "web:1.bin"]
    tessera("encode", *options, stdin=b"a b\nb a\n", cwd=tmp_path)
    documents = tessera("pack", "--mix", "1:web:1.bin", "--mix", "1:code", cwd=tmp_path).decode().splitlines()
    assert sorted(documents) == ["1 1 50256", "2 2 50256", "64 275 50256", "65 257 50256"]


def test_sources_of_different_tokenizers_are_an_error(tmp_path):
    other = public_data("tokenizers/gpt-neox-tokenizer.json")
    tessera("encode", "--eos", "-o", "a.bin", stdin=b"a", cwd=tmp_path)
    tessera("encode", "-t", other, "--eos-id", 0, "-o", "b.parquet", stdin=b"b", cwd=tmp_path)
    assert "b.parquet" in refused("pack", "--mix", "1:a.bin", "--mix", "1:b.parquet", cwd=tmp_path)


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("--mix a.ids", 2, "W:PATH"),
        ("--mix a.ids:1", 2, "W:PATH"),
        ("--mix=-1:a.ids", 2, "W:PATH"),
        ("--mix nan:a.ids", 2, "W:PATH"),
        ("--mix 1:", 2, "W:PATH"),
        ("--mix 0:a.ids", 2, "above 0"),
        ("--mix 1:a.ids a.ids", 2, "no share"),
        ("--mix 1:a.ids -o a.ids", 2, "also an input"),
        ("a.ids --tokens 0", 2, "--tokens"),
        ("a.ids --tokens 2X", 2, "--tokens"),
        ("a.ids --tokens 1.5", 2, "--tokens"),
        ("a.ids --tokens 900T", 1, "memory"),
        ("--mix 1:a.ids --mix 1:empty.ids", 1, "empty.ids"),
    ],
)
def test_refusals(tmp_path, options, code, words):
    (tmp_path / "a.ids").write_text("1 2\n")
    (tmp_path / "empty.ids").write_text("")
    assert words in refused("pack", *options.split(), cwd=tmp_path, code=code)


def test_a_repeated_source_is_reported(tmp_path):
    (tmp_path / "a.ids").write_text("1\n" * 10)
    (tmp_path / "b.ids").write_text("2\n" * 4)
    mix = ["pack", "--mix", "1:a.ids", "--mix", "1:b.ids"]
    assert run(*mix, cwd=tmp_path).stderr == b""
    said = run(*mix, "--tokens", 20, cwd=tmp_path).stderr
    assert said == b"tessera: info: b.ids: its 4 tokens are repeated, for 2.50 epochs\n"
    said = run("pack", "a.ids", "b.ids", "--tokens", 28, cwd=tmp_path).stderr
    assert said == b"tessera: info: the input: its 14 tokens are repeated, for 2.00 epochs\n"
