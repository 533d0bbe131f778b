"""`Tokenizer`. Expected ids are those of the plain GPT-2 in plain_gpt2.py, or tiktoken's written out."""

import html
import pickle
import random
import warnings

import numpy as np
import pytest
from package import refusal, tessera
from plain_gpt2 import EOS, ids_of

GPT2 = tessera.Tokenizer()
WORDS = [
    "the",
    " tide",
    " went",
    "\n\n",
    "\n",
    " ",
    "'s",
    " 1984",
    " naïve",
    "東京",
    "🙂",
    "\r\n",
    "\0",
    "\ufeff",
    ";",
]


def random_text(words, seed):
    return "".join(random.Random(seed).choices(WORDS, k=words))


def word_pieces(folder, *tokens):
    (folder / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *tokens]))
    return folder


@pytest.mark.parametrize("words", [0, 1, 30, 3000, 50_000])
def test_encode_and_decode(words):
    text = random_text(words, words)
    ids = GPT2.encode(text)
    assert ids == ids_of(text)
    assert GPT2.decode(ids) == GPT2.decode(np.array(ids, np.uint16)) == text


@pytest.mark.parametrize("threads", [1, 3, None])
def test_a_batch_of_short_long_and_empty_texts(threads):
    texts = [random_text(words, seed) for seed, words in enumerate([0, 5, 90_000, 0, *[40] * 900, 0])]
    batch = tessera.Tokenizer(bos_id=7, eos=True).encode_batch(iter(texts), threads=threads)
    assert [row.tolist() for row in batch] == [[7, *ids_of(text), EOS] for text in texts]
    assert (batch.ids.dtype, batch.offsets.dtype, len(batch)) == (np.int32, np.int64, len(texts))
    assert np.shares_memory(batch[1], batch.ids) and batch[-1].tolist() == [7, EOS]
    with pytest.raises(IndexError):
        batch[len(texts)]
    assert pickle.loads(pickle.dumps(batch))[1].tolist() == batch[1].tolist()


def test_an_empty_batch():
    assert GPT2.encode_batch([]).offsets.tolist() == [0]
    assert GPT2.encode_batch(["", ""]).offsets.tolist() == [0, 0, 0]


def test_each_option_reaches_the_tokenizer(tmp_path):
    def encode(text, **options):
        return tessera.Tokenizer(**options).encode(text)

    labels, fairseq = tmp_path / "labels.txt", tmp_path / "dict.txt"
    labels.write_text("[IN:GET_WEATHER\n[SL:LOCATION\n]\n")
    fairseq.write_text("13 9\n995 7\n")
    assert encode("[SL:LOCATION Paris ]", labels=labels) == [50258, 6342, 50259]
    assert encode("]", labels=labels, skip_two_stage=True) == [60]
    assert encode("world\n\nworld", two_stage=True) == encode("world,world", split=",") == [995, 995]
    assert encode("WORLD", lowercase=True) == [995]
    assert encode("<a=b><|endoftext|>", allow_special=True, special={"<a=b>": 50300}) == [50300, EOS]
    assert encode(" world.", dict=fairseq) == [5, 4]
    assert encode("Hello", bos=True, eos_id=13) == [EOS, 15496, 13]
    assert "rank files" in refusal(encode, "", pattern=".")
    assert (GPT2.vocab_size, GPT2.bos_id, tessera.Tokenizer(eos_id=13).eos_id) == (50257, EOS, 13)


def test_decoding_options():
    assert GPT2.decode([15496, EOS], skip_special=True) == "Hello"
    half = ids_of("🙂")[:1]
    assert GPT2.decode(half) == "\ufffd" and GPT2.decode(half, errors="ignore") == ""


def test_rows_have_byte_and_character_offsets():
    text = "é🙂 <b>"
    rows = GPT2.dump(text)
    assert [row["id"] for row in rows] == ids_of(text)
    assert [text[row["char_start"] : row["char_end"]] for row in rows] == ["é", "🙂", "🙂", " <", "b", ">"]
    assert [text.encode()[row["start"] : row["end"]].hex() for row in rows] == [row["bytes"] for row in rows]
    frame = rows._repr_html_()
    assert frame.count("<") == 2 and "<!doctype html>" in html.unescape(frame).lower()
    assert str(rows[0]["id"]) in repr(rows) and GPT2.dump("") == []


def test_changed_rows_show_as_they_are_and_pickle_as_a_list():
    rows = GPT2.dump("Hello world")
    assert b"tessera" not in pickle.dumps(rows) and pickle.loads(pickle.dumps(rows)) == rows
    rows.reverse()
    assert repr(rows) == repr(list(rows)) and rows._repr_html_() is None


def test_offsets_run_on_through_a_long_text():
    text = "naïve tide " * 20_000
    rows = tessera.Tokenizer(bos=True, eos=True).dump(text)
    assert "".join(text[row["char_start"] : row["char_end"]] for row in rows) == text
    assert (rows[-1]["index"], rows[-1]["char_start"]) == (len(rows) - 1, len(text))


def test_warnings_name_keywords_and_the_callers_line():
    with pytest.warns(UserWarning, match="give allow_special=True to make it token 50256") as seen:
        assert tessera.Tokenizer().encode("<|endoftext|>") == ids_of("<|endoftext|>")
    assert [warning.filename for warning in seen] == [__file__]
    with warnings.catch_warnings(), pytest.raises(UserWarning):
        warnings.simplefilter("error")
        tessera.Tokenizer().encode_batch(["<|endoftext|>"])


def test_unknown_tokens_get_one_warning(tmp_path):
    tokenizer = tessera.Tokenizer(word_pieces(tmp_path, "tide"))
    with pytest.warns(UserWarning, match=r"1 of 2 tokens \(50%\) are \[UNK\]") as seen:
        assert tokenizer.encode("tide ebb") == tokenizer.encode_batch(["tide flow"]).ids.tolist() == [5, 1]
    assert len(seen) == 1


def test_a_pickle_finds_its_files_and_notices_a_change(tmp_path, monkeypatch):
    monkeypatch.chdir(word_pieces(tmp_path, "tide"))
    pickled = pickle.dumps(tessera.Tokenizer(".", eos_id=3))
    monkeypatch.chdir("/")
    assert pickle.loads(pickled).encode("tide") == [5, 3]
    word_pieces(tmp_path, "ebb", "tide")
    assert "not the ones that were pickled" in refusal(pickle.loads, pickled)
    assert isinstance(pickle.loads(pickle.dumps(tessera.Error("x"))), tessera.Error)


def test_a_pickle_notices_a_change_that_keeps_the_vocabulary(tmp_path):
    config = word_pieces(tmp_path, "tide", "Tide") / "tokenizer_config.json"
    config.write_text('{"do_lower_case": true}')
    lowering = tessera.Tokenizer(tmp_path)
    config.write_text('{"do_lower_case": false}')
    assert (lowering.encode("Tide"), tessera.Tokenizer(tmp_path).encode("Tide")) == ([5], [6])
    assert "not the ones that were pickled" in refusal(pickle.loads, pickle.dumps(lowering))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GPT2.encode("ab\ud83d"), "text: character 2 is a lone surrogate"),
        (lambda: GPT2.encode(b"ab"), "text: is bytes, not str; decode it"),
        (lambda: GPT2.encode(None), "text: is NoneType, not str"),
        (lambda: GPT2.dump(["a"]), "text: is list, not str"),
        (lambda: GPT2.encode_batch(["a", float("nan")]), "texts[1]: is float, not str"),
        (lambda: GPT2.encode_batch("abc"), "texts: is one str"),
        (lambda: GPT2.encode_batch({"text": ["a"]}), "give one of its columns"),
        (lambda: GPT2.encode_batch(["a"], threads=0), "threads: 0 is not valid; give a whole number from 1"),
        (lambda: GPT2.decode([1, -100]), "position 1: the id -100 is not in the vocabulary"),
        (lambda: GPT2.decode([2**32 + 5]), "is not in the vocabulary"),
        (lambda: GPT2.decode([1.0]), "ids: must be integers, not f64"),
        (lambda: GPT2.decode([1], skip_special="no"), "give True or False"),
        (lambda: GPT2.decode([[1], [2]]), "is not [N]"),
        (lambda: tessera.Tokenizer(""), "tokenizer: it is empty"),
        (lambda: tessera.Tokenizer("/no/such\udcff.json"), "/no/such"),
        (lambda: tessera.Tokenizer(allow_special="none"), "give True or False"),
        (lambda: tessera.Tokenizer(special=["<pad>"]), "special"),
        (lambda: tessera.Tokenizer(special={"<pad>": None}), "special: None is not valid"),
        (lambda: tessera.Tokenizer(eos_id=60000), "eos_id"),
    ],
)
def test_mistakes_are_named(call, message):
    assert message in refusal(call)
