"""Headless Chromium, for the tests of pages."""

import sys

import pytest
from support import ROOT, skip_under_sanitizers

sys.path.append(str(ROOT / "tools" / "benchmark"))
from browser import Browser, find_chromium


@pytest.fixture(scope="module")
def chromium():
    skip_under_sanitizers("the browser takes most of the time, and runs no C++ of ours")
    if not find_chromium():
        pytest.skip("needs Chromium")
    with Browser() as opened:
        yield opened


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.problems() == []
