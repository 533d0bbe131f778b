"""The HTML pages, in headless Chromium."""

import json
import re
import shutil

import numpy as np
import pytest
from pages import CARD, is_in_sight, texts_of
from support import ROOT, tessera

HOSTILE = '</script><img src=x onerror="document.title=1"><!--<script> &amp; {title} \'\n\t=SUM(A1)'
TEXT = "[...document.querySelectorAll('#content p')].map((p) => p.textContent).join('')"


def search(browser, query):
    browser.evaluate("document.getElementById('query').select()")
    browser.call("Input.insertText", text=query)
    return browser.evaluate("document.getElementById('found').value")


def test_keyboard_and_pointer_show_details(browser, tmp_path):
    tessera("dump", "--text", "Hello world猫\nnext", "-o", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert browser.evaluate(CARD) == ""
    for key in ("Tab", "Tab", "Tab", "ArrowRight"):  # past the search box and the theme button
        browser.press(key)
    assert all(fact in browser.evaluate(CARD) for fact in ("␣world", "id 995", "20 77 6f 72 6c 64", "5–11"))
    browser.press("ArrowRight")
    browser.press("ArrowRight")
    assert all(fact in browser.evaluate(CARD) for fact in ("\\x8c", "id 234", "猫", "12–13"))
    browser.press("ArrowDown")
    assert "next" in browser.evaluate(CARD)

    box = browser.evaluate("document.querySelector('.shared').getBoundingClientRect().toJSON()")
    browser.call("Input.dispatchMouseEvent", type="mouseMoved", x=box["right"] - 3, y=box["top"] + 5)
    browser.settle()
    assert "id 104" in browser.evaluate(CARD)


def test_text_stays_text(browser, tmp_path):
    source = tmp_path / "<img src=x>{styles}.txt"
    source.write_text(HOSTILE + "猫👩‍🔬 مرحبا\x1b\u202e")
    tessera("dump", source, "-o", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert browser.evaluate(TEXT) == HOSTILE + "猫👩‍🔬 مرحبا\\u001b\\u202e"
    assert source.name in browser.evaluate("document.title")
    assert browser.evaluate("document.images.length") == 0

    # Here the markup is one token, and so stands whole in the page's data.
    (tmp_path / "labels").write_text("</script><img/src=x>\n<!--<script>\n")
    text = "<!--<script> </script><img/src=x>"
    tessera("dump", "--labels", tmp_path / "labels", "--text", text, "-o", tmp_path / "labels.html")
    browser.open(tmp_path / "labels.html")
    assert browser.evaluate(TEXT) == text


def test_scores_overview_and_links(browser, tmp_path):
    logits = np.zeros((2, 600, 300), np.float32)
    logits[..., 64] = 8  # "a"
    targets = np.full((2, 600), 64)
    targets[1, 555] = 89  # "z"
    np.savez(tmp_path / "batch.npz", logits=logits, targets=targets)
    tessera(
        "score", tmp_path / "batch.npz", "--no-shift", "-t", "gpt2", "--debug-file", tmp_path / "page.html"
    )
    browser.open(tmp_path / "page.html", width=380, height=500, dark=True)
    assert "perplexity" in browser.evaluate("document.querySelector('header').innerText")
    assert browser.evaluate("document.documentElement.scrollWidth") == 380
    assert browser.evaluate(
        "[...document.querySelectorAll('#overview h2')].map((h) => h.firstChild.data)"
    ) == [
        "Losses",
        "Loss by position",
        "Most surprising tokens",
        "Most surprising documents",
    ]
    browser.evaluate("document.querySelector('a.line').click()")
    browser.settle()
    card = browser.evaluate(CARD)
    chance = np.exp(8) / (np.exp(8) + 299)
    assert all(fact in card for fact in ("id 89", "document 1, token 555", f"{8 - np.log(chance):.3f} nats"))
    assert float(re.search(r"\ba\s+([\d.]+)%", card)[1]) == pytest.approx(100 * chance, abs=0.1)
    assert is_in_sight(browser, "document.activeElement")
    shades = "[tiles.get(1155), tiles.get(1156)].map((t) => getComputedStyle(t).background)"
    assert len(set(browser.evaluate(shades))) == 2


def test_a_long_text_is_searched_but_not_drawn(browser, tmp_path):
    text = "one two three\n" * 20000 + "a Needle here\n" + "four\n" * 3000 + "a needle"
    tessera("dump", "-o", tmp_path / "page.html", stdin=text.encode())
    browser.open(tmp_path / "page.html")
    assert search(browser, "a needle") == "1 of 2"
    browser.press("Enter")
    assert browser.evaluate("document.getElementById('found').value") == "2 of 2"
    assert is_in_sight(browser, "document.querySelector('.current')")
    assert browser.evaluate("document.querySelectorAll('.token').length") < 5000
    assert search(browser, "#734") == "1 of 20,000"  # " two"
    assert search(browser, "(") == "no match"


def test_the_page_says_what_it_left_out(tmp_path):
    page = tessera("dump", "-f", "html", stdin=b" a" * 1_000_007).decode()
    assert "the first 1,000,000 of 1,000,007 tokens. The other 7 are left out" in page
    (tmp_path / "ids").write_text("1\n" * 5002)
    page = tessera(
        "compare", "--predictions", tmp_path / "ids", "--targets", tmp_path / "ids", "-f", "html"
    ).decode()
    assert "the first 5,000 of 5,002 rows" in page and page.count("<article") == 5000


def test_comparison_is_a_diff(browser, tmp_path):
    texts = {"predictions": ["the red cat sat", "same"], "targets": ["the cat sat down", "same"]}
    texts["sources"] = [HOSTILE.replace("\n\t", ""), ""]
    for name, lines in texts.items():
        tessera("encode", "--lines", "-o", tmp_path / name, stdin="\n".join([*lines, ""]).encode())
    tessera(
        "compare",
        *(word for name in texts for word in (f"--{name}", tmp_path / name)),
        "-o",
        tmp_path / "d.html",
    )
    browser.open(tmp_path / "d.html", width=380)

    def found(selector):
        return browser.evaluate(
            f"[...document.querySelectorAll('article {selector}')].map((e) => e.textContent)"
        )

    assert (found("del"), found("ins"), found(".first")) == ([" red"], [" down"], [" red", " cat"])
    assert found(".source") == texts["sources"]
    assert browser.evaluate("document.documentElement.scrollWidth") == 380
    assert search(browser, "Cat") == "1 of 2"


def test_untrained_and_unknown_tokens(browser, tmp_path):
    record = b'{"input_ids":[48,25,3363,50300],"labels":[-100,-100,3363,50300]}'
    tessera("dump", "--ids", "-o", tmp_path / "page.html", stdin=record)
    browser.open(tmp_path / "page.html")
    assert browser.evaluate(TEXT) == "Q: Yes<50300>"
    assert texts_of(browser, ".untrained") == ["Q", ":"] and texts_of(browser, ".unknown") == ["<50300>"]
    assert texts_of(browser, "#legend .swatch") == ["trained", "not trained"]


def test_choices_have_lines_and_the_charts_count_the_right_ones(browser, tmp_path):
    record = b'{"context":"the","choices":["cat","the cat sat and sat","<b>"],"label":1}\n'
    options = ["--model", ROOT / "tests/release/0.1.0/files/model", "--jsonl", "--json"]
    options += ["--per-document", tmp_path / "records.jsonl"]
    summary = json.loads(tessera("eval", *options, "--debug-file", tmp_path / "page.html", stdin=record * 2))
    browser.open(tmp_path / "page.html")
    assert len(texts_of(browser, ".choice")) == 6 and texts_of(browser, ".choice")[2].endswith(" <b>")
    assert texts_of(browser, ".choice.right") == ["1✓ right the cat sat and sat"] * 2
    assert len(texts_of(browser, ".choice.picked")) == 2
    bars = browser.evaluate(
        "[...document.querySelector('.bars').querySelectorAll('a')].map((bar) => bar.title)"
    )
    assert sum(int(title.split()[-2]) for title in bars) == summary["tokens"]
    losses = json.loads((tmp_path / "records.jsonl").read_text().splitlines()[0])["choice_nll"]
    shown = browser.evaluate("[...document.querySelectorAll('.choice')].map((line) => line.dataset.loss)")
    assert [float(text.split()[1]) for text in shown] == pytest.approx(losses * 2, abs=0.02)
    assert texts_of(browser, "#summary dt") == ["choice accuracy", "choice accuracy norm"]


def test_the_vocabulary_can_be_searched(browser, tmp_path):
    (tmp_path / "labels").write_text("</script><img/src=x>\n")
    tessera("vocab", "--labels", tmp_path / "labels", "-o", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    shown = len(texts_of(browser, "tbody tr"))
    browser.evaluate("scrollTo(0, document.body.scrollHeight)")
    browser.settle()
    browser.settle()
    assert len(texts_of(browser, "tbody tr")) > shown
    assert search(browser, "#995") == "1 of 50,258" and texts_of(browser, "tbody .tile") == ["␣world"]
    search(browser, "<img")
    assert texts_of(browser, "tbody .tile") == ["</script><img/src=x>"]
    assert browser.evaluate("document.images.length") == 0


def test_the_page_of_stats(browser, tmp_path):
    other = shutil.copytree(ROOT / "tests/release/0.1.0/files/pair", tmp_path / "<img src=x>")
    text = b"</p><img>\na\na b c\na b c d\n"
    tessera("stats", "--lines", "-t", "gpt2", "-t", other, "-o", tmp_path / "page.html", stdin=text)
    browser.open(tmp_path / "page.html")
    assert texts_of(browser, "thead th") == ["", "gpt2", other.name]
    assert texts_of(browser, ".difference dd")[0] == "</p><img>"
    bars = browser.evaluate("[...document.querySelector('.bars').children].map((bar) => bar.title)")
    assert bars[:3] == [
        "1 to 1 tokens: 1 documents",
        "2 to 3 tokens: 1 documents",
        "4 to 7 tokens: 2 documents",
    ]
    assert browser.evaluate("document.images.length") == 0
