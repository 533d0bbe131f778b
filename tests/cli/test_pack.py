"""`pack`: every document comes out exactly once, whatever the formats, and a seed always means the same."""

import itertools
import json
import random
from collections import Counter

import numpy as np
import pytest
from plain_gpt2 import EOS
from support import refused, run, seeds, tessera, warnings
from token_formats import ALL_FORMATS, contents, expected_files, load, npy, save


def random_documents(generator, count):
    lengths = (generator.choice([0, 1, 2, 5, 40, 300]) for _ in range(count))
    return [[*(generator.randrange(EOS) for _ in range(length)), EOS] for length in lengths]


def shuffled(documents, seed):
    """As docs/packing.md defines it: in the order of the outputs of SplitMix64."""

    def mix(bits):
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return bits ^ bits >> 31

    keys = [mix((mix(seed) + (number + 1) * 0x9E3779B97F4A7C15) % 2**64) for number in range(len(documents))]
    return [documents[number] for number in sorted(range(len(documents)), key=keys.__getitem__)]


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("seed", range(28))
def test_every_document_is_kept_exactly_once(tmp_path, seed):
    generator = random.Random(seed)
    files = [random_documents(generator, generator.choice([0, 1, 30, 90])) for _ in range(3)]
    documents = [document for file in files for document in file]
    wide = generator.random() < 0.3
    paths = [
        save(tmp_path / f"in{i}", generator.choice(ALL_FORMATS), file, wide) for i, file in enumerate(files)
    ]
    name = ALL_FORMATS[seed % len(ALL_FORMATS)]
    options = ["-f", name, "-j", generator.choice([1, 3]), *(["--dtype", "u32"] if wide else [])]
    options += ["--batch-tokens", generator.choice([3, 100, 10_000])]
    options += [
        "--run-bytes",
        generator.choice([200, 5000, 10**7]),
        "--per-document",
        tmp_path / "rows.jsonl",
    ]
    options += ["--cache-bytes", generator.choice([0, 20_000, 10**7])]
    outputs = [tmp_path / "train"]
    order = list(range(len(documents)))
    if generator.random() < 0.7:
        options += ["--shuffle", "--seed", seed]
        order = shuffled(order, seed)
    if generator.random() < 0.5 and len(documents) >= 30:
        outputs.append(tmp_path / "val")
        options += ["--holdout", 0.3, "--holdout-output", outputs[1]]
    tessera("pack", *paths, *options, "-o", outputs[0])

    rows = rows_of(tmp_path / "rows.jsonl")
    assert [row["doc"] for row in rows] == order
    assert {row["output"] for row in rows} <= set(map(str, outputs))
    for output in outputs:
        own = [row for row in rows if row["output"] == str(output)]
        expected = [documents[row["doc"]] for row in own]
        assert load(output, name, wide) == expected
        starts = itertools.accumulate(map(len, expected), initial=0)
        assert [(row["start"], row["tokens"]) for row in own] == list(
            zip(starts, map(len, expected), strict=False)
        )


def test_converting_gives_the_bytes_of_other_writers(tmp_path):
    documents = random_documents(random.Random(0), 20)
    source = save(tmp_path / "in", "bin", documents)
    for name in "ids", "jsonl", "npy", "llmc", "megatron":
        (folder := tmp_path / name).mkdir()
        tessera("pack", source, "-f", name, "--ids-dtype", "u16", "--dtype", "u32", "-o", folder / "a")
        assert contents(folder) == {
            "a" + end: data for end, data in expected_files(name, documents, True).items()
        }


def test_the_shuffle_is_uniform():
    """The model that the test above holds the program to gives each order of four documents equally often."""
    orders = Counter(tuple(shuffled(range(4), seed)) for seed in range(24_000))
    chi_squared = sum((count - 1000) ** 2 / 1000 for count in orders.values())
    assert len(orders) == 24 and chi_squared < 49.7  # the 99.9th percentile for 23 degrees of freedom


@pytest.mark.parametrize("cache", [0, 10**9])
def test_documents_longer_than_any_buffer(tmp_path, cache):
    generator = np.random.default_rng(0)
    long = [[*generator.integers(EOS, size=size).tolist(), EOS] for size in (700_000, 2**18 - 1, 3, 300_000)]
    documents = long + long[::-1]
    options = [
        "--shuffle",
        "--run-bytes",
        100_000,
        "--holdout",
        0.5,
        "--holdout-output",
        tmp_path / "val.bin",
    ]
    tessera(
        "pack",
        save(tmp_path / "in", "bin", documents),
        *options,
        "--cache-bytes",
        cache,
        "-o",
        tmp_path / "train.bin",
    )
    sides = [load(tmp_path / name, "bin") for name in ("train.bin", "val.bin")]
    assert sum(map(len, sides)) == len(documents)
    for side in sides:
        assert side == [document for document in shuffled(documents, 0) if document in side]
    assert set(contents(tmp_path)) == {"in.bin", "train.bin", "val.bin"}


def test_the_holdout_depends_on_seed_and_content_alone(tmp_path):
    documents = [[number, EOS] for number in range(5000)]

    def held_out(path, *options):
        tessera("pack", path, *options, "--holdout-output", tmp_path / "val.ids", "-o", "/dev/null")
        return Counter(document[0] for document in load(tmp_path / "val.ids", "ids"))

    once = save(tmp_path / "once", "bin", documents)
    tenth = held_out(once, "--holdout", 0.1)
    assert abs(len(tenth) - 500) < 4 * (5000 * 0.1 * 0.9) ** 0.5
    twice = save(tmp_path / "twice", "megatron", documents[::-1] * 2, wide=True)
    assert held_out(twice, "--holdout", 0.1, "--shuffle", "--batch-tokens", 1) == tenth + tenth
    assert len(held_out(once, "--holdout", 0.1, "--seed", 1) & tenth) < 100
    assert [len(held_out(once, "--holdout", share)) for share in (0, 1)] == [0, 5000]


@pytest.mark.parametrize("length", [1, 7, 40_000])
def test_rows(tmp_path, length):
    documents = random_documents(random.Random(1), 2000)
    flat = [token for document in shuffled(documents, 0) for token in document]
    expected = [flat[start : start + length] for start in range(0, len(flat) - length + 1, length)]
    command = ["pack", save(tmp_path / "in", "npy", documents), "--shuffle", "--length", length]
    report = run(*command, "-o", tmp_path / "rows.npy").stderr.decode()
    assert np.load(tmp_path / "rows.npy").tolist() == expected
    assert f"the last {len(flat) % length} tokens are left out" in report if length != 1 else report == ""
    assert [list(map(int, line.split())) for line in tessera(*command).splitlines()] == expected


@pytest.mark.parametrize("seed", seeds(8))
def test_the_summary_of_cut_rows(tmp_path, seed):
    generator = random.Random(seed)
    lengths = [generator.choice([1, 2, 3, 30]) for _ in range(30)]
    source = save(tmp_path / "in", "ids", [[1] * size for size in lengths])
    summary = json.loads(tessera("pack", source, "--length", 12, "--json", "-o", tmp_path / "rows.npy"))
    kept = sum(lengths) // 12 * 12
    spans = list(itertools.pairwise(itertools.accumulate(lengths, initial=0)))
    assert summary == {
        "tokens": kept,
        "documents": sum(start < kept for start, _ in spans),
        "trained_tokens": kept,
        "rows": kept // 12,
        "fill": 1,
        "split_documents": sum(start // 12 < (min(end, kept) - 1) // 12 for start, end in spans),
        "truncated_documents": sum(start < kept < end for start, end in spans),
        "dropped_documents": sum(start >= kept for start, _ in spans),
        "sources": [{"path": str(source), "tokens": sum(lengths), "epochs": 1}],
    }


def test_an_output_that_would_be_empty_is_an_error(tmp_path):
    assert "--fit" in refused("pack", "--length", 5, "-o", tmp_path / "a.npy", stdin=b"1 2 3")
    split = ["--holdout-output", tmp_path / "val.ids", "-o", tmp_path / "train.ids"]
    assert "raise --holdout" in refused("pack", "--holdout", 1e-9, *split, stdin=b"1\n2\n")
    assert "lower --holdout" in refused("pack", "--holdout", 1 - 1e-9, *split, stdin=b"1\n2\n")
    assert not contents(tmp_path)


@pytest.mark.parametrize("batch", [1, 2, 100])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], "50256\n1 2 50256\n50256\n3 2\n"),
        (["--bos"], "50256 1 2\n50256\n50256 3 2\n"),
        (["--eos-id", 2], "50256 1 2\n50256 50256 3 2\n"),
        (["--bos-id", 2], "50256 1\n2 50256 50256 3\n2\n"),
    ],
)
def test_where_bare_ids_are_cut(tmp_path, options, expected, batch):
    ids = [EOS, 1, 2, EOS, EOS, 3, 2]
    options = [*options, "--batch-tokens", batch]
    assert tessera("pack", save(tmp_path / "a", "bin", [ids]), *options).decode() == expected
    assert tessera("pack", save(tmp_path / "a", "jsonl", [ids]), *options).count(b"\n") == 1


def test_a_document_goes_on_only_between_numbered_files(tmp_path):
    for name, ids in ("a_000000", [1, 2]), ("a_000001", [3, EOS, 4]), ("a_000003", [5, EOS]):
        save(tmp_path / name, "bin", [ids])
    assert tessera("pack", *sorted(tmp_path.iterdir())) == b"1 2 3 50256\n4\n5 50256\n"


@pytest.mark.parametrize("cache", [0, 10**9])
def test_a_shuffle_joins_a_document_that_lies_in_several_files(tmp_path, cache):
    save(tmp_path / "a_000000", "bin", [[1, EOS, 2]])
    (tmp_path / "a_000001.bin").write_bytes(npy(np.array([3], "<i8")))
    save(tmp_path / "a_000002", "bin", [[4, EOS, 5, EOS, 6]])
    (tmp_path / "a_000003.bin").write_bytes(npy(np.zeros((0, 4), "<u2")))
    command = ["pack", *sorted(tmp_path.iterdir()), "--shuffle", "--cache-bytes", cache]
    assert tessera(*command).splitlines() == shuffled([b"1 50256", b"2 3 4 50256", b"5 50256", b"6"], 0)


@pytest.mark.parametrize(
    "options",
    ["--shuffle", "--holdout 0.5 --holdout-output val.bin", "--length 3 --fit", "--tokens 9", "-f megatron"],
)
def test_documents_that_cannot_be_found_are_an_error(tmp_path, options):
    command = ["pack", save(tmp_path / "a", "bin", [[1, 5, 2], [1, 6, 2]]), *options.split(), "-o", "out"]
    error = refused(*command, cwd=tmp_path)
    assert "EOS token 50256" in error and "--eos-id" in error
    assert "BOS token 9" in refused(*command, "--bos-id", 9, cwd=tmp_path)
    assert list(contents(tmp_path)) == ["a.bin"]
    assert warnings(*command, "--eos-id", 2, cwd=tmp_path) == ""


def test_runs_that_need_no_borders(tmp_path):
    a, b = (save(tmp_path / name, "bin", [ids]) for name, ids in (("a", [1, 5, 2]), ("b", [3, EOS, 4])))
    assert (
        warnings("pack", a)
        == warnings("pack", a, "-f", "megatron", "-o", tmp_path / "p", "--length", 3)
        == ""
    )
    assert "--shuffle" in warnings("pack", a, "--seed", 1)
    assert tessera("pack", a, b, "--no-eos", "--shuffle").splitlines() == shuffled(
        [b"1 5 2", b"3 50256 4"], 0
    )


def test_a_file_that_does_not_end_with_its_marker(tmp_path):
    assert "last document lacks" in warnings("pack", save(tmp_path / "a", "bin", [[1, EOS, 2]]), "--shuffle")
    command = ["pack", save(tmp_path / "a", "llmc", [[EOS, 1], [EOS, 2]]), "--shuffle"]
    assert "--bos-id 50256" in refused(*command)
    assert warnings(*command, "--bos") == "" and "last document lacks" in warnings(*command, "--eos")


def test_a_megatron_pair_named_by_a_glob_is_read_once(tmp_path):
    save(tmp_path / "pair", "megatron", [[1, 2], [3]])
    assert tessera("pack", *sorted(tmp_path.iterdir())) == b"1 2\n3\n"


def test_a_marker_that_cuts_nothing_gets_a_warning():
    assert "--eos changes nothing" in warnings("pack", "--eos", stdin=b"1 2\n3\n")
    assert "--bos-id changes nothing" in warnings("pack", "--bos-id", 2, stdin=b"1 2\n3\n")


def test_narrowing_bare_ids_does_not_misread_them(tmp_path):
    ids = list(range(400, 420))
    command = [
        "pack",
        save(tmp_path / "a", "bin", [ids], wide=True),
        "--dtype",
        "u16",
        "-o",
        tmp_path / "b.bin",
    ]
    assert "--ids-dtype u32" in refused(*command)
    tessera(*command, "--ids-dtype", "u32")
    assert load(tmp_path / "b.bin", "bin") == [ids]


def test_widening_bare_ids_names_the_option_for_the_input(tmp_path):
    path = save(tmp_path / "a", "bin", [[464, 3290]])
    assert "--ids-dtype" in refused("pack", path, "--dtype", "u32", "-o", tmp_path / "wide.bin")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--holdout 0.1", "--holdout-output"),
        ("--holdout-output b.bin", "--holdout"),
        ("--holdout 10 --holdout-output b.bin", "between 0 and 1"),
        ("--holdout 0.1 --holdout-output out.bin", "out.bin"),
        ("--holdout 0.1 --holdout-output in.bin", "also an input"),
        ("--length 0", "--length"),
        ("--length 4 --file-tokens 6", "multiple"),
        ("--bos --eos", "only one"),
        ("--no-eos --eos-id 2", "only one"),
    ],
)
def test_wrong_command_lines(tmp_path, options, words):
    save(tmp_path / "in", "bin", [[1, EOS]])
    assert words in refused("pack", "in.bin", *options.split(), "-o", "out.bin", cwd=tmp_path, code=2)
    assert list(contents(tmp_path)) == ["in.bin"]


def test_bad_input_leaves_the_earlier_result(tmp_path):
    command = ["pack", "--shuffle", "--run-bytes", 1, "--holdout", 0.5, "--holdout-output", "val.bin"]
    command += ["--per-document", "rows.jsonl", "-o", "train.bin"]
    tessera(*command, stdin=b"1 2\n3\n4\n5\n6\n7\n8\n9", cwd=tmp_path)
    before = contents(tmp_path)
    assert "-t" in refused(*command, stdin=b"5\n6\n7\n70000", cwd=tmp_path)
    assert contents(tmp_path) == before
