"""Runs a release's command lines with some binary, and collects what each one wrote."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

PAGE_DATA = re.compile(rb'^<script type="application/json".*\n', re.MULTILINE)


def agrees(new, old):
    """Whether two JSON values are the same, but for rounding and for fields that the new one has gained."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and agrees(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(agrees, new, old))
    return new == (pytest.approx(old, rel=2e-3, abs=2e-3) if float in (type(old), type(new)) else old)


def command_lines(script):
    return [line for line in script.read_text().splitlines() if line and not line.startswith("#")]


def shell(line, binary, folder):
    script = f'tessera() {{ "$TESSERA" "$@"; }}\n{line}'
    environment = {
        **os.environ,
        "TESSERA": str(Path(binary).resolve()),
        "NO_COLOR": "",
        "HF_HUB_CACHE": "hub",
    }
    command = ["bash", "-eo", "pipefail", "-c", script]
    return subprocess.run(command, cwd=folder, env=environment, input=b"", capture_output=True, timeout=900)


def options_of(binary):
    """The options that each command's --help lists."""
    commands = re.findall(r"^  (\w+)  ", subprocess.check_output([binary, "--help"], text=True), re.MULTILINE)
    pages = {name: subprocess.check_output([binary, name, "--help"], text=True) for name in commands}
    return {
        name: re.findall(r"^  (?:-\w, | {4})(--[\w-]+)", page, re.MULTILINE) for name, page in pages.items()
    }


def outputs_of(line, binary, files):
    """The finished process, and the bytes of its new files by name. Standard output is named `-`."""
    with tempfile.TemporaryDirectory() as name:
        folder = shutil.copytree(files, Path(name, "run"), copy_function=shutil.copyfile)
        (folder / "tmp").mkdir()
        process = shell(line, binary, folder)
        new = [
            path for path in sorted(folder.iterdir()) if path.is_file() and not (files / path.name).exists()
        ]
        return process, {"-": process.stdout} | {path.name: path.read_bytes() for path in new}


def recorded(output, exact):
    """An output as results.jsonl holds it. A long or binary one that must stay exact is kept as a hash."""
    if output.startswith(b"<!DOCTYPE html>"):
        output = b"".join(PAGE_DATA.findall(output))
    text = output.decode(errors="replace")
    if exact and (len(output) > 400 or re.search("[\0\ufffd]", text)):
        return f"{len(output)} bytes, SHA-256 {hashlib.sha256(output).hexdigest()[:32]}"
    return text
