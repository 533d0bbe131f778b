"""The debug file of two models, in each view, against NumPy."""

import csv
import json
import re

import numpy as np
import pytest
from pages import CARD, is_in_sight, texts_of
from support import on_terminal, tessera

SHAPE = (3, 700)
A, B, Z = 64, 65, 89  # GPT-2's ids of these letters
REORDERED, WORSE, BETTER = (0, 5), (1, 555), (2, 650)


def log_softmax(logits):
    return logits - np.log(np.exp(logits.astype(np.float64)).sum(-1, keepdims=True))


class Models:
    """Two that agree but for noise, and at three places."""

    def __init__(self, folder):
        generator = np.random.default_rng(0)
        baseline = generator.normal(size=(*SHAPE, 90)).astype(np.float32)
        baseline[..., A] = 8
        model = baseline + generator.normal(scale=0.05, size=baseline.shape).astype(np.float32)
        targets = np.full(SHAPE, A)
        targets[REORDERED], model[REORDERED][[A, B]] = Z, (-9, 8)  # far apart, though not on the target
        model[WORSE][B] = 10
        targets[BETTER], baseline[BETTER][Z], model[BETTER][Z] = Z, 0, 6
        labels = np.where(np.arange(SHAPE[1]) == 0, -100, targets)
        # The logits at each position are for the next token.
        logits = {"logits": np.roll(model, -1, 1), "baseline_logits": np.roll(baseline, -1, 1)}
        np.savez(folder / "batch.npz", labels=labels, input_ids=targets, **logits)
        self.command = ["score", folder / "batch.npz", "--shift", "-t", "gpt2", "--debug-file"]
        self.ours, self.theirs = log_softmax(model), log_softmax(baseline)
        self.nll, self.baseline_nll = (
            -np.take_along_axis(each, targets[..., None], -1)[..., 0] for each in (self.ours, self.theirs)
        )
        self.kl = (np.exp(self.theirs) * (self.theirs - self.ours)).sum(-1)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return Models(tmp_path_factory.mktemp("models"))


def test_jsonl_and_tsv(models, tmp_path):
    for name in ("rows.jsonl", "rows.tsv"):
        tessera(*models.command, tmp_path / name)
    rows = [json.loads(line) for line in (tmp_path / "rows.jsonl").read_text().splitlines()]
    cells = list(csv.DictReader((tmp_path / "rows.tsv").read_text().splitlines(), delimiter="\t"))
    assert list(rows[0]) == list(cells[0]) and len(rows) == len(cells) == np.prod(SHAPE)
    for row, line in zip(rows, cells, strict=True):
        new = [row[name] for name in ("baseline_nll", "kl", "baseline_top")]
        assert new == [json.loads(line[name] or "null") for name in ("baseline_nll", "kl", "baseline_top")]
        place = row["doc"], row["index"]
        if row["index"] == 0:
            assert new == [None] * 3 and line["trained"] == "false"
            continue
        assert new[:2] == pytest.approx([models.baseline_nll[place], models.kl[place]], abs=2e-5)
        assert [guess["id"] for guess in new[2]] == list(np.argsort(-models.theirs[place])[:5])


@pytest.mark.parametrize("columns", [80, 100, 200])
def test_the_table_fits_the_terminal(models, columns):
    lines = on_terminal(*models.command, "-", columns=columns).splitlines()
    rows = [line for line in lines if "%" in line]
    assert len(rows) == SHAPE[0] * (SHAPE[1] - 1) and max(map(len, rows)) <= columns
    names, row = lines[2].split(), rows[REORDERED[1] - 1]
    shown = dict(zip(names, row.split(), strict=False))
    assert shown["kl"] == f"{models.kl[REORDERED]:.4f}"
    assert shown["baseline_nll"] == f"{models.baseline_nll[REORDERED]:.3f}"
    assert row[lines[2].index("top")] == "b" and row[lines[2].index("baseline_top")] == "a"
    assert ("bytes" in names) == (columns == 200)
    assert ("bytes" in names) != any("A file or a pipe" in line for line in lines)
    assert sum(line.startswith("top1_agreement") for line in lines) == 1


def test_a_pipe_gets_every_column_and_guess(models):
    lines = tessera(*models.command, "-").decode().splitlines()
    assert {"start", "rank", "entropy", "bytes", "baseline_nll", "kl", "baseline_top"} < set(lines[2].split())
    assert len(re.findall(r"\d%", lines[4])) == 10


def choose(browser, measure):
    browser.evaluate(f"document.querySelectorAll('#measures label')[{measure}].click()")
    browser.settle()


def follow(browser, link):
    browser.evaluate(f"document.querySelectorAll('a.line')[{link}].click()")
    browser.settle()
    assert is_in_sight(browser, "document.activeElement")
    return browser.evaluate(CARD)


def numbers_in(browser, selector):
    return [
        float(text.split()[0].replace("\N{MINUS SIGN}", "-").rstrip("%"))
        for text in texts_of(browser, selector)
    ]


def color_at(browser, place):
    color = f"getComputedStyle(reveal({place[0] * SHAPE[1] + place[1]})).backgroundColor"
    return [int(part) for part in re.findall(r"\d+", browser.evaluate(color))]


@pytest.mark.parametrize("dark", [False, True])
def test_the_page_follows_its_switch(browser, models, tmp_path, dark):
    tessera(*models.command, tmp_path / "page.html")
    browser.open(tmp_path / "page.html", width=380, height=600, dark=dark)
    kl, change = models.kl[:, 1:], (models.nll - models.baseline_nll)[:, 1:]
    assert texts_of(browser, "#summary dt")[:2] == ["mean KL", "change in loss"]
    assert numbers_in(browser, "#summary dd")[:2] == pytest.approx([kl.mean(), change.mean()], rel=0.01)

    for measure, values in enumerate([kl, change]):
        choose(browser, measure)
        tokens, documents = (sorted(some, key=abs, reverse=True) for some in (values.flat, values.mean(1)))
        assert numbers_in(browser, ".line b") == pytest.approx(tokens[:6] + documents, abs=1e-4)
        bars = browser.evaluate("[...document.querySelector('.bars').children].map((bar) => bar.title)")
        assert sum(int(title.split()[-2].replace(",", "")) for title in bars if title) == values.size
        card = follow(browser, 0)
        assert "document {}, token {}".format(*[REORDERED, BETTER][measure]) in card
        assert browser.evaluate("document.documentElement.scrollWidth") == 380
    assert "better" in card
    (worse_red, _, worse_blue), (better_red, _, better_blue) = (
        color_at(browser, at) for at in (WORSE, BETTER)
    )
    assert worse_red > worse_blue + 50 and better_blue > better_red + 50

    assert "worse" in follow(browser, 1)
    assert [text[0] for text in texts_of(browser, ".sides li:first-child")] == ["a", "b"]
    losses = [models.baseline_nll[WORSE], models.nll[WORSE]]
    assert numbers_in(browser, ".sides h3 span") == pytest.approx(losses, abs=1e-3)
    choose(browser, 2)
    assert "Most surprising tokens" in browser.evaluate("document.getElementById('overview').innerText")


def test_a_model_against_itself_and_markup_as_guesses(browser, tmp_path):
    markup = ["</script><img/src=x>", "<!--<script>"]
    (tmp_path / "labels").write_text("\n".join(markup))
    logits = np.zeros((2, 50259), np.float32)
    logits[:, -2:] = 9, 8
    np.savez(tmp_path / "a.npz", logits=logits, baseline_logits=logits, targets=[50257, 50258])
    tessera("score", "a.npz", "--labels", "labels", "--debug-file", "page.html", cwd=tmp_path)
    browser.open(tmp_path / "page.html")
    assert "No token moved." in texts_of(browser, "#overview small")
    choose(browser, 2)
    follow(browser, 0)
    assert texts_of(browser, ".sides li:nth-child(-n+2) code") == markup * 2
    assert browser.evaluate("document.images.length") == 0


def test_a_move_that_every_document_begins_with_is_listed_once(browser, tmp_path):
    model, baseline = np.zeros((2, 8, 2, 90), np.float32)
    model[:, 0, B] = 9
    model[:, 1, B] = np.arange(8)
    np.savez(tmp_path / "a.npz", logits=model, baseline_logits=baseline, targets=np.full((8, 2), A))
    tessera("score", "a.npz", "--no-shift", "--debug-file", "page.html", cwd=tmp_path)
    browser.open(tmp_path / "page.html")
    links = browser.evaluate("[...document.querySelectorAll('a.line')].map((line) => line.hash)")
    assert links[:3] == ["#t0", "#t15", "#t13"]


def test_infinite_losses(browser, tmp_path):
    model, baseline = np.zeros((2, 4, 90), np.float32)
    model[[0, 2], A] = baseline[[1, 2], A] = -np.inf
    np.savez(tmp_path / "a.npz", logits=model, baseline_logits=baseline, targets=[A] * 4)
    tessera("score", "a.npz", "--debug-file", "page.html", cwd=tmp_path)
    browser.open(tmp_path / "page.html")
    assert texts_of(browser, ".line b")[0] == "∞"
    choose(browser, 1)
    assert texts_of(browser, ".line b") == ["+∞", "\N{MINUS SIGN}∞"]
    assert "NaN" not in browser.evaluate("document.body.innerText")
