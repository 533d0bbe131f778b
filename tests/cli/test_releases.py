"""What each release did still works. See tests/release/README.md."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import ROOT, TESSERA, pyarrow, skip_under_sanitizers

sys.path.append(str(ROOT / "tests" / "release"))
from running import agrees, options_of, outputs_of, recorded  # noqa: E402

RELEASES = sorted(path.parent for path in ROOT.glob("tests/release/*/results.jsonl"))
RESULTS = [
    pytest.param(release, json.loads(line), id=f"{release.name}:{number}")
    for release in RELEASES
    for number, line in enumerate((release / "results.jsonl").read_bytes().splitlines(), 1)
]
BREAKS = tomllib.loads((ROOT / "tests/release/breaks.toml").read_text())["break"]
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")


def releases_with(name):
    return [pytest.param(release, id=release.name) for release in RELEASES if (release / name).exists()]


def values(text):
    """Each line as JSON, or else as its words and numbers."""

    def words(line):
        parts = (part for word in line.split() for part in NUMBER.split(word))
        return [float(part) if NUMBER.fullmatch(part) and not part.isdigit() else part for part in parts]

    return [json.loads(line) if line.startswith('{"') else words(line) for line in text.splitlines()]


def assert_close(new_text, old_text):
    new, old = values(new_text), values(old_text)
    for line in old:
        if isinstance(line, dict):
            line.pop("delta_nll_stderr", None)  # 0.2.0's was too small for a few documents
    if "\nmean_nll " in old_text:  # A summary in words has a line for each field, and may gain some.
        names = [line[:1] for line in old if isinstance(line, list)]
        new = [line for line in new if isinstance(line, dict) or line[:1] in names]
    assert agrees(new, old), f"the release gave\n{old_text}\nand this build gives\n{new_text}"


def test_the_comparison_notices_a_change():
    old = '{"tokens":1000,"nll":2.5}\n'
    assert_close('{"tokens":1000,"new":1,"nll":2.5001}\n', old)
    for new in '{"tokens":1001,"nll":2.5}\n', '{"tokens":1000,"nll":2.51}\n', '{"nll":2.5}\n', old * 2, "":
        with pytest.raises(AssertionError):
            assert_close(new, old)


@pytest.mark.parametrize(("release", "result"), RESULTS)
def test_a_released_command_line_gives_the_same_result(release, result):
    print(result["line"])
    if ".parquet" in result["line"]:
        pyarrow()
    line, changed = result["line"], []
    for each in BREAKS:
        if line.startswith(each["line"]):
            line = re.sub(r"tessera \w+", rf"\g<0> {each.get('upgrade', '')}", line)
            changed = each.get("outputs", [])
    process, outputs = outputs_of(line, TESSERA, release / "files")
    assert process.returncode == result["exit"], process.stderr.decode()
    assert result["exit"] == 0 or process.stderr.count(b"tessera: error: ") == 1
    # A token file has gained its manifest. What a manifest says is tested by merging the stored ones.
    outputs = {
        name: output
        for name, output in outputs.items()
        if name in result["outputs"] or not name.endswith(".manifest.json")
    }
    assert outputs.keys() == result["outputs"].keys()
    for name, old in result["outputs"].items():
        new = recorded(outputs[name], result["exact"])
        if name in changed:
            assert new != old, f"{name} is as it was, and no break"
        elif result["exact"]:
            assert new == old, name
        else:
            assert_close(new, old)


@pytest.mark.parametrize("release", releases_with("options.json"))
def test_every_released_option_is_still_taken(release):
    today = options_of(TESSERA)
    for command, options in json.loads((release / "options.json").read_text()).items():
        assert options and set(options) - set(today[command]) == set(), command


@pytest.mark.parametrize("release", releases_with("library"))
def test_a_released_program_builds_against_the_installed_library(release, tmp_path):
    skip_under_sanitizers("the program is built without one")
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    for arguments in (
        ["--install", Path(TESSERA).parent, "--prefix", prefix, "--component", "main"],
        ["-S", release / "library", "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["--build", build],
    ):
        subprocess.run(["cmake", *arguments], check=True)
    assert subprocess.check_output([build / "perplexity"]) == (release / "library/output.txt").read_bytes()
