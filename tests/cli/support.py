"""Runs the binary as a user does, and finds the public data that some tests use."""

import contextlib
import functools
import os
import re
import subprocess
import sys
import termios
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TESSERA = os.environ.get("TESSERA", str(ROOT / "build" / "tessera"))
SANITIZER = os.environ.get("TESSERA_SANITIZER")  # set by tools/sanitize


def skip_under_sanitizers(reason):
    """Ends a test that a sanitized binary cannot pass, or not in good time."""
    if SANITIZER:
        pytest.skip(f"not under a sanitizer: {reason}")


def seeds(count):
    """For a property test. A sanitizer makes each case many times slower, and a few reach the same code."""
    return range(-(-count // 4) if SANITIZER else count)


def run(*args, stdin=b"", env=None, **options):
    command = [TESSERA, *(a if isinstance(a, bytes) else str(a) for a in args)]
    environment = {**os.environ, **(env or {})}
    return subprocess.run(command, input=stdin, capture_output=True, env=environment, timeout=900, **options)


def tessera(*args, **options):
    """The standard output of a run that must succeed."""
    result = run(*args, **options)
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    return result.stdout


def warnings(*args, **options):
    """The warnings of a run that must succeed, as one text."""
    result = run(*args, **options)
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    return "\n".join(re.findall(r"tessera: warning: (.*)", result.stderr.decode()))


def refused(*args, code=1, **options):
    """The one-line error of a run that must fail with `code`."""
    result = run(*args, **options)
    lines = result.stderr.decode().splitlines()
    errors = [line for line in lines if not line.startswith("tessera: warning: ")]
    assert result.returncode == code, lines
    assert len(errors) == 1 and errors[0].startswith("tessera: error: "), lines
    return errors[0]


def on_terminal(*args, columns=100, **options):
    """What a run that must succeed writes to a terminal of this width, without colours."""
    terminal, far_end = os.openpty()
    termios.tcsetwinsize(far_end, (24, columns))
    command = [TESSERA, *map(str, args), "--color", "never"]
    with subprocess.Popen(command, stdout=far_end, **options) as process:
        os.close(far_end)
        shown = b""
        with contextlib.suppress(OSError):  # a terminal ends with an error
            while more := os.read(terminal, 4096):
                shown += more
    os.close(terminal)
    assert process.returncode == 0
    return shown.decode().replace("\r\n", "\n")


@functools.cache
def cpu_levels():
    """The values of TESSERA_CPU that this machine can run."""
    levels = ("portable", "avx2", "avx512", "amx")
    return [level for level in levels if run("--version", env={"TESSERA_CPU": level}).returncode == 0]


@functools.cache
def pyarrow():
    """The pyarrow module that tools/setup has fetched; the test is skipped without it."""
    programs = Path(TESSERA).parent
    if not any((programs / folder / "tessera-arrow.so").exists() for folder in (".", "../libexec/tessera")):
        pytest.skip("needs a build with Apache Arrow: run tools/setup build")
    sys.path.append(str(Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "tessera", "arrow")))
    # It refuses Debian's NumPy as too old, and works without any.
    numpy = sys.modules.get("numpy")
    sys.modules["numpy"] = None
    try:
        pytest.importorskip("pyarrow.parquet")
    finally:
        del sys.modules["numpy"]
        sys.modules.update({"numpy": numpy} if numpy else {})
    return sys.modules["pyarrow"]


def public_data(name):
    """A file under $TESSERA_DATA; the test is skipped without it."""
    path = Path(os.environ.get("TESSERA_DATA", "/nonexistent"), name)
    if not path.exists():
        pytest.skip(f"needs {name} under $TESSERA_DATA")
    return path


def hub_file(model, name):
    """A file in the Hugging Face cache; the test is skipped without it."""
    if name.endswith(".safetensors"):
        skip_under_sanitizers("a full-size checkpoint takes minutes")
    home = Path(os.environ.get("HF_HOME", Path.home() / ".cache" / "huggingface"))
    cache = Path(os.environ.get("HF_HUB_CACHE", home / "hub"))
    found = sorted(cache.glob(f"models--{model.replace('/', '--')}/snapshots/*/{name}"))
    if not found:
        pytest.skip(f"needs {name} of {model}: run tools/fetch-models")
    return found[0]
