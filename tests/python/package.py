"""The package under test. Importing this skips a test file where the build has none."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support import SANITIZER, TESSERA

FOLDER = Path(TESSERA).with_name("python")
if SANITIZER:
    pytest.skip("not under a sanitizer: Python cannot import such a module", allow_module_level=True)
if not any(FOLDER.glob("tessera/_core*.so")):
    pytest.skip("needs the Python package: run tools/setup build", allow_module_level=True)

import tessera  # noqa: E402


def refusal(function, *args, **keywords):
    """The message of a call that must fail."""
    with pytest.raises(tessera.Error) as caught:
        function(*args, **keywords)
    return str(caught.value)


def run_python(source):
    """The output of a program that must end cleanly and in good time."""
    done = subprocess.run(
        [sys.executable, "-B", "-c", textwrap.dedent(source)],
        env={**os.environ, "PYTHONPATH": str(FOLDER)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
