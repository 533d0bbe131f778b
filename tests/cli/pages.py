"""Reads a page that is open in the `browser` fixture."""

CARD = "document.getElementById('card').hidden ? '' : document.getElementById('card').innerText"


def is_in_sight(browser, element):
    return 0 <= browser.evaluate(f"{element}.getBoundingClientRect().top / innerHeight") < 1


def texts_of(browser, selector):
    return browser.evaluate(f"[...document.querySelectorAll('{selector}')].map((each) => each.textContent)")
