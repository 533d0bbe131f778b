#!/usr/bin/python3 -B
"""Fills a release's folder from that release's binary: record.py FOLDER BINARY"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from inputs import write_inputs
from running import command_lines, options_of, outputs_of, recorded, shell

release, binary = Path(sys.argv[1]), sys.argv[2]
files = release / "files"
shutil.rmtree(files, ignore_errors=True)
write_inputs(files)
scripts = "".join(script.read_text() for script in release.glob("*.sh"))
for unused in [path for path in files.iterdir() if path.name.split("-")[0] not in scripts]:
    shutil.rmtree(unused) if unused.is_dir() else unused.unlink()
for line in command_lines(release / "files.sh"):
    process = shell(line, binary, files)
    if process.returncode != 0:
        sys.exit(f"{line}\n{process.stderr.decode()}")

(release / "options.json").write_text(json.dumps(options_of(binary)) + "\n")
# Beside the binary, `python` is the package's folder in a build, and the interpreter of an installed wheel.
python = Path(binary).with_name("python")
interpreter, package = (sys.executable, str(python)) if python.is_dir() else (python, "")
environment = {**os.environ, "PYTHONPATH": package}
calls = subprocess.check_output([interpreter, "-B", release / "calls.py"], env=environment)
(release / "calls.json").write_bytes(calls)

with (release / "results.jsonl").open("w") as results:
    for exact, script in (True, "exact.sh"), (False, "close.sh"):
        for line in command_lines(release / script):
            process, outputs = outputs_of(line, binary, files)
            if process.returncode != 0:
                print(f"exit {process.returncode}: {line}\n  {process.stderr.decode()}", end="")
            # A manifest may gain fields, and may name its tokenizer by an absolute path.
            names = [name for name in outputs if not name.endswith(".manifest.json")]
            kept = {name: recorded(outputs[name], exact) for name in names}
            result = {"line": line, "exact": exact, "exit": process.returncode, "outputs": kept}
            print(json.dumps(result, ensure_ascii=False), file=results)
