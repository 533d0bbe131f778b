"""Ids as models and trainers write them, and finding one's way in a large token file."""

import gzip
import json

import numpy as np
import pytest
from plain_gpt2 import EOS
from support import hub_file, refused, run, tessera, warnings
from token_formats import ALL_FORMATS, save

HELLO, WORLD = 15496, 995


def dump(*args, **options):
    return [
        json.loads(line) for line in tessera("dump", "--ids", "-f", "jsonl", *args, **options).splitlines()
    ]


def compare(folder, predictions, targets, *options):
    """The exact match, and the warnings."""
    np.save(folder / "p.npy", predictions)
    np.save(folder / "t.npy", targets)
    done = run(
        "compare", "--predictions", folder / "p.npy", "--targets", folder / "t.npy", "--json", *options
    )
    return json.loads(done.stdout)["exact_match"], done.stderr.decode()


def test_dump_shows_unknown_ids():
    ids = b"-100 15496 50300 995 50301"
    assert [(row["index"], row["id"], row["text"], row["start"], row["end"]) for row in dump(stdin=ids)] == [
        (0, -100, "<-100>", 0, 0),
        (1, HELLO, "Hello", 0, 5),
        (2, 50300, "<50300>", 5, 5),
        (3, WORLD, " world", 5, 11),
        (4, 50301, "<50301>", 11, 11),
    ]
    assert tessera("dump", "--ids", stdin=ids).startswith(b"<-100>Hello<50300> world<50301>\n")
    assert b"\n0\t0\t-100\t0\t0\t<-100>\t\t\n" in tessera("dump", "--ids", "-f", "tsv", stdin=ids)
    (warning,) = warnings("dump", "--ids", stdin=ids).splitlines()
    assert "50300" in warning and "-t" in warning
    assert warnings("dump", "--ids", stdin=b"-100 13") == ""


def test_compare_shows_unknown_ids(tmp_path):
    match, said = compare(tmp_path, [[HELLO, 50300]], [[HELLO, 50301]], "-o", tmp_path / "rows.jsonl")
    assert match == 0 and said.count("tessera: warning") == 1
    assert json.loads((tmp_path / "rows.jsonl").read_text())["predictions"] == "Hello<50300>"


@pytest.mark.parametrize(
    ("policy", "text"), [("show", b"<-100>Hello<50300> world"), ("skip", b"Hello world")]
)
def test_decode_takes_unknown_ids_when_told(policy, text):
    ids = b"-100 15496 50300 995"
    for batch in 1, 100:
        assert tessera("decode", "--unknown-ids", policy, "--batch-tokens", batch, stdin=ids) == text
    assert tessera("decode", "--unknown-ids", policy, "--columns", "a", stdin=b"a\n" + ids) == b"a\n" + text
    for refusal in refused("decode", stdin=ids), refused("decode", stdin=b"50300"):
        assert "--unknown-ids" in refusal


def test_an_unknown_id_does_not_begin_the_text(tmp_path):
    options = ["--two-stage", "--unknown-ids", "skip"]
    assert tessera("decode", *options, stdin=b"-100 995 -100 995") == b"world world"


def test_decoder_start_tokens(tmp_path):
    t5 = ["-t", hub_file("google-t5/t5-small", "spiece.model")]
    predictions, targets = [[0, 644, 4598, 1]], [[644, 4598, 1, -100]]
    assert compare(tmp_path, predictions, targets, *t5) == (100, "")
    assert compare(tmp_path, predictions, targets, *t5, "--skip-special") == (100, "")


def test_skip_special_drops_from_anywhere(tmp_path):
    predictions, targets = [[EOS, 1, EOS, 2, 7], [EOS, 3, 4, 7, 7]], [[-100, 1, 2], [3, -100, 5]]
    assert compare(tmp_path, predictions, targets, "--skip-special", "--pad-id", 7) == (50, "")
    assert compare(tmp_path, predictions, targets) == (0, "")
    assert compare(tmp_path, [[EOS, 1], [2, 2]], [[1, 1], [2, 2]]) == (50, "")
    assert compare(tmp_path, [[EOS, 1]], [[EOS, 1]]) == (100, "")


def test_ids_of_the_wrong_width(tmp_path):
    documents = [[31443, 3214, 319]]
    wide = save(tmp_path / "wide", "bin", documents, wide=True)
    for command in ["decode"], ["dump", "--ids"], ["pack"], ["compare", "--predictions", wide, "--targets"]:
        assert "--dtype u32" in refused(*command, wide)
        assert warnings(*command, wide, "--dtype", "u32") == ""
    assert warnings("decode", wide, "--dtype", "u16") == ""
    for ordinary in [31443, 3214, 319, 0], [0] * 100, [5, 0], [5, 0, 6, 0, 7]:
        assert warnings("decode", save(tmp_path / "narrow", "bin", [ordinary])) == ""
    assert "--dtype" in refused(
        "decode", save(tmp_path / "narrow", "bin", [[HELLO, WORLD]]), "--dtype", "u32"
    )


def test_bare_ids_under_any_name(tmp_path):
    data = np.array([HELLO, WORLD], "<u2").tobytes()
    (tmp_path / "a.ds").write_bytes(data)
    assert "--ids-format bin" in refused("dump", "--ids", tmp_path / "a.ds")
    for rows in dump(tmp_path / "a.ds", "--ids-format", "bin"), dump("--ids-format", "bin", stdin=data):
        assert [row["id"] for row in rows] == [HELLO, WORLD]
    assert "--ids" in refused("dump", tmp_path / "a.ds", "--ids-format", "bin", code=2)


@pytest.mark.parametrize("name", ALL_FORMATS)
def test_dump_starts_at_any_position(tmp_path, name):
    path = save(tmp_path / "a", name, [[], [1, 2, 3], [], [4], list(range(5, 9000)), []])

    def places(*options):
        return [(row["doc"], row["index"], row["id"]) for row in dump(path, path, *options)]

    whole = places()
    assert [token for _, _, token in whole] == [*range(1, 9000)] * 2
    for at in 0, 2, 3, 4, 5000, 8999, 9003, 17_997:
        assert places("--at", at, "--limit", 5) == whole[at : at + 5]
    assert "17998 tokens" in warnings("dump", "--ids", path, path, "--at", 2**64 - 1)


def test_at_does_not_read_what_lies_before(tmp_path):
    with (tmp_path / "huge.bin").open("wb") as file:
        file.write(b"\xff" * 8)  # no ids at all
        file.seek(2**40)
        file.write(np.array([HELLO], "<u4").tobytes())
    rows = dump(tmp_path / "huge.bin", "--dtype", "u32", "--at", 2**38)
    assert [(row["index"], row["id"]) for row in rows] == [(2**38, HELLO)]


def test_at_in_rows_and_archives(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(60_000).reshape(-1, 4) % 50_000)
    for data in (plain := (tmp_path / "a.npy").read_bytes()), gzip.compress(plain):
        (row,) = dump("--at", 40_002, "--limit", 1, stdin=data)
        assert (row["doc"], row["index"], row["id"]) == (10_000, 2, 40_002)
    assert "cut short" in refused("dump", "--ids", "--at", 50_000, stdin=plain[:1000])


def test_advice_on_docs_fits_the_input(tmp_path):
    documents = [[1, EOS], [2, EOS]]
    for docs in "5", "0-1":
        said = warnings("dump", "--ids", save(tmp_path / "a", "bin", documents), "--docs", docs)
        assert "no document borders" in said and "--lines" not in said
    assert "2 documents" in (
        said := warnings("dump", "--ids", save(tmp_path / "a", "ids", documents), "--docs", 5)
    )
    assert "--lines" not in said + warnings("dump", "--lines", "--docs", 5, stdin=b"a\nb")
    assert "--lines" in warnings("dump", "--docs", 5, stdin=b"a\nb")


def test_arrays_under_hugging_faces_names(tmp_path):
    generator = np.random.default_rng(0)
    hidden, weights, labels = generator.normal(size=(6, 4)), generator.normal(size=(9, 4)), np.arange(6)
    logits = hidden @ weights.T
    expected = pytest.approx((np.log(np.exp(logits).sum(1)) - logits[labels, labels]).mean(), abs=1e-3)
    np.save(tmp_path / "w.npy", weights)
    np.savez(tmp_path / "p.npz", predictions=logits, label_ids=labels)
    np.savez(tmp_path / "h.npz", hidden_states=hidden, label_ids=labels)
    for arguments in "p.npz", "--logits p.npz --targets p.npz", "h.npz --weights w.npy":
        assert (
            json.loads(tessera("score", *arguments.split(), "--json", cwd=tmp_path))["mean_nll"] == expected
        )
