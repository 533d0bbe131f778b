"""The pages that rank models and parts, in a real browser."""

import itertools
import json

import families
import pytest
from pages import texts_of
from support import tessera
from test_eval_baseline import DOCUMENTS, make_model, write_records
from test_eval_parts import PIPE, noisy, write

AWKWARD = ["<img src=x onerror=alert(1)>", '"&amp;{0}<!--<script>', "نموذج 猫 🎉", "long" * 50]
BOXES = "[...document.querySelectorAll('{}')].map((each) => each.getBoundingClientRect().toJSON())"


@pytest.mark.parametrize(("width", "dark"), [(1100, False), (380, True)])
def test_models_with_awkward_names(tmp_path, browser, width, dark):
    home = tmp_path / "private-folder"
    names = [*AWKWARD, "run1/final", "run2/final"]
    for folder in "run1", "run2":
        (home / folder).mkdir(parents=True)
    models = [make_model(home / name, i, n_embd=12 + 6 * (i % 4)) for i, name in enumerate(names)]
    baseline, page = make_model(home / "original", 9), tmp_path / "page.html"
    words = [word for model in [*models, baseline] for word in ("--model", model.folder)]
    text = write_records(home / "private-text.jsonl", DOCUMENTS)
    rows = json.loads(tessera("eval", *words, "--baseline", baseline.folder, text, "--json", "-o", page))[
        "models"
    ]
    assert not any(secret in page.read_text() for secret in ("private", tmp_path.name, "the cat"))

    browser.open(page, width=width, dark=dark)
    by_size = sorted(zip([*names, "original"], rows, strict=True), key=lambda each: -each[1]["model_bytes"])
    assert texts_of(browser, "td.name") == [name for name, _ in by_size]
    assert texts_of(browser, "#content p") == ["original is not plotted, as its KL is 0."]
    plotted = [row for name, row in by_size if name != "original"]
    points = zip(plotted, browser.evaluate(BOXES.format(".model circle")), strict=True)
    for (a, at_a), (b, at_b) in itertools.combinations(points, 2):
        assert (at_a["x"] > at_b["x"]) == (a["model_bytes"] > b["model_bytes"])
        assert (at_a["y"] < at_b["y"]) == (a["kl"] > b["kl"])
    labels = browser.evaluate(BOXES.format(".model text"))
    assert all(0 <= box["left"] < box["right"] <= width for box in labels)
    for a, b in itertools.combinations(labels, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or abs(a["y"] - b["y"]) >= 12
    assert browser.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize("division", ["kind", "layer", "tensor"])
def test_parts(tmp_path, browser, division):
    weights = families.weights_of("llama")
    changed = noisy({name: tensor for name, tensor in weights.items() if "_proj" in name})
    model = write(tmp_path / AWKWARD[0], "llama", weights | changed)
    baseline, page = write(tmp_path / "original", "llama", weights), tmp_path / "page.html"
    words = ["--model", model, "--baseline", baseline, "--ids", "--by", division, "--json", "-o", page]
    parts = [part for part in json.loads(tessera("eval", *words, **PIPE))["parts"] if part["differs"]]
    assert tmp_path.name not in page.read_text()

    browser.open(page)
    assert texts_of(browser, "h1") == [f"{AWKWARD[0]} against original, by {division}"]
    shown = sorted(parts, key=lambda part: part["name"]) if division == "layer" else parts
    assert texts_of(browser, "td.name") == [part["name"] for part in shown]
    lengths = [box["width"] for box in browser.evaluate(BOXES.format("td .bar i"))]
    assert lengths == pytest.approx([max(lengths) * part["kl"] / parts[0]["kl"] for part in shown], abs=1)
    cells = browser.evaluate(
        "[...document.querySelectorAll('.cell')].map((cell) => cell.title.split('\\n')[0])"
    )
    assert sorted(cells) == sorted(part["name"] for part in parts if division == "tensor")

    browser.evaluate("document.querySelector('#legend input').click()")
    if division != "layer":
        densest = max(parts, key=lambda part: part["kl"] / part["bytes"])
        assert texts_of(browser, "td.name")[0] == densest["name"]
