"""The tests that need the references' Python. tools/check/python_package.py runs them."""

import doctest
import re

import datasets
import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from package import refusal, run_python, tessera
from plain_gpt2 import ids_of
from support import ROOT

TEXTS = [f"The tide went out at {hour}." for hour in range(8)]
PAGES = [page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if "```pycon" in page.read_text()]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_tensors_that_are_strided_and_require_grad(dtype):
    torch.manual_seed(0)
    head = torch.nn.Linear(64, 500, dtype=dtype)
    hidden = torch.randn(9, 3, 64, dtype=dtype, requires_grad=True).transpose(0, 1)[:, :-1]
    labels = torch.randint(500, (3, 9))[:, 1:]
    logits = head(hidden)
    exact = F.linear(hidden.double(), head.weight.double(), head.bias.double())
    for expected, arrays in [
        (exact, {"hidden": hidden, "weights": head.weight, "bias": head.bias}),
        (exact, {"hidden": hidden, "weights": head.weight.T, "bias": head.bias}),
        (logits.double(), {"logits": logits}),
    ]:
        losses = F.cross_entropy(expected.transpose(1, 2), labels, reduction="none").detach().numpy()
        assert tessera.score(**arrays, targets=labels, shift=False).per_token == pytest.approx(
            losses, abs=2e-3
        )


def test_a_tensor_is_not_copied():
    """A copy would take two terabytes."""
    logits = torch.zeros(10**6, dtype=torch.bfloat16).expand(10**6, -1)
    targets = torch.full([10**6], -100).index_fill(0, torch.tensor([999_999]), 5)
    assert tessera.score(logits=logits, targets=targets).perplexity == pytest.approx(10**6, rel=1e-3)


def test_tensors_that_cannot_be_read():
    def message(logits):
        return refusal(tessera.score, logits=logits, targets=[0, 1])

    assert "logits: the tensor is on meta, not on the CPU" in message(torch.eye(2, device="meta"))
    assert "give a dense array" in message(torch.eye(2).to_sparse())
    assert "Float8" in message(torch.eye(2).to(torch.float8_e4m3fn))
    assert "holds float8_e5m2" in message(np.eye(2).astype(ml_dtypes.float8_e5m2))
    assert tessera.score(logits=np.eye(2).astype(ml_dtypes.bfloat16), targets=[0, 1]).accuracy == 1
    assert tessera.Tokenizer().decode(torch.tensor([15496, 0, 995])[::2]) == "Hello world"


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_data_loader_workers(start):
    tokenizer = tessera.Tokenizer()
    tokenizer.encode_batch(TEXTS * 10_000, threads=2)
    loader = torch.utils.data.DataLoader(
        TEXTS, batch_size=4, num_workers=1, collate_fn=tokenizer.encode_batch, multiprocessing_context=start
    )
    assert [row.tolist() for batch in loader for row in batch] == [ids_of(text) for text in TEXTS]


@pytest.mark.parametrize(("start", "name"), [("fork", "a.parquet"), ("spawn", "a.bin")])
def test_a_token_file_is_a_dataset(tmp_path, start, name):
    tessera.commands.encode(text="\n".join(TEXTS), lines=True, eos=True, output=tmp_path / name)
    file = tessera.TokenFile(tmp_path / name)
    loader = torch.utils.data.DataLoader(file, batch_size=4, num_workers=1, multiprocessing_context=start)
    assert torch.cat(list(loader)).tolist() == [[*ids_of(text), 50256] for text in TEXTS]


def test_columns_of_datasets_and_pandas():
    table = datasets.Dataset.from_dict({"text": TEXTS, "inner": [{"text": text} for text in TEXTS]})
    shouting = table.with_transform(lambda rows: {"text": [text.upper() for text in rows["text"]]})
    frame = table.to_pandas()
    for column, texts in [
        (table.select([5, 1])["text"], [TEXTS[5], TEXTS[1]]),
        (table["inner"]["text"], TEXTS),
        (shouting["text"], [text.upper() for text in TEXTS]),
        (frame["text"][2:], TEXTS[2:]),
        (frame["text"].astype(object), TEXTS),
    ]:
        assert [ids.tolist() for ids in tessera.Tokenizer().encode_batch(column)] == list(map(ids_of, texts))


def test_pyarrow_can_be_imported_after_our_copy_of_arrow(tmp_path):
    """The other order is that of this process."""
    output = run_python(f"""
        import tessera
        path = {str(tmp_path / "a.parquet")!r}
        tessera.commands.encode(text="Hello world", output=path)
        import torch, pyarrow.parquet
        print(pyarrow.parquet.read_table(path)["input_ids"].to_pylist(), tessera.TokenFile(path)[0])
    """)
    assert output == "[[15496, 995]] [15496   995]\n"


def test_the_harness_takes_the_arguments_of_hf(tmp_path, monkeypatch):
    pytest.importorskip("lm_eval")
    from tessera.lm_eval import TesseraLM

    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    for dtype in "float", "half", torch.float32, None:
        message = refusal(TesseraLM, "some/M-GGUF:Q8_0", revision="v2", dtype=dtype)
        assert "hf download some/M-GGUF --revision v2 --include '*Q8_0*'" in message


def test_datasets_map():
    tokenizer = tessera.Tokenizer()
    table = datasets.Dataset.from_dict({"text": TEXTS})
    mapped = table.map(
        lambda rows: {"ids": list(tokenizer.encode_batch(rows["text"]))}, batched=True, num_proc=2
    )
    assert list(mapped["ids"]) == [row.tolist() for row in tokenizer.encode_batch(table["text"])]
    assert list(mapped["ids"]) == [ids_of(text) for text in TEXTS]
    assert "give one of its columns" in refusal(tokenizer.encode_batch, table.to_pandas())
    fingerprint = datasets.fingerprint.Hasher.hash
    assert (
        fingerprint(tokenizer) == fingerprint(tessera.Tokenizer()) != fingerprint(tessera.Tokenizer(eos=True))
    )


class WithinRounding(doctest.OutputChecker):
    """The last digits of a loss depend on the CPU."""

    def check_output(self, want, got, optionflags):
        wanted, gotten = (re.split(r"(-?\d+\.\d+)", text) for text in (want, got))
        return super().check_output(want, got, optionflags) or (
            wanted[::2] == gotten[::2]
            and [*map(float, gotten[1::2])] == pytest.approx([*map(float, wanted[1::2])], rel=5e-3, abs=0.011)
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```pycon\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    source = "".join(blocks).replace("\n\n", "\n<BLANKLINE>\n")
    examples = doctest.DocTestParser().get_doctest(source, {}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(WithinRounding()).run(examples)
    assert attempted > 0 and failed == 0
