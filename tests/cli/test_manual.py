"""The man page, the reference and the completions, each tried in the program that reads it."""

import os
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT, TESSERA, tessera

MANUAL = Path(TESSERA).parent / "manual"
COMMANDS = [
    "encode",
    "decode",
    "count",
    "pack",
    "dump",
    "vocab",
    "stats",
    "compare",
    "score",
    "eval",
    "merge",
]

pytestmark = pytest.mark.skipif(not MANUAL.is_dir(), reason="needs a build's manual/ beside the binary")


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


def options_in_help(command):
    return set(re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", tessera(command, "--help").decode(), re.MULTILINE))


def test_the_reference_is_current():
    made = MANUAL / "reference.md"
    assert (ROOT / "docs/reference.md").read_text() == made.read_text(), f"run: cp {made} docs/"


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors_of(target), f"{page.name} links to {path}#{anchor}"


def test_the_man_page_has_every_option_and_no_warning():
    shown = subprocess.run(
        [program("man"), "--warnings", "--local-file", MANUAL / "tessera.1"],
        capture_output=True,
        text=True,
        check=True,
        env={**os.environ, "MANWIDTH": "120", "LC_ALL": "C.UTF-8"},
    )
    assert shown.stderr == ""
    assert "tessera dump --text 'Hello, 世界'" in shown.stdout
    sections = dict(re.findall(r"^([A-Z]+)\n((?: .*\n|\n)+)", shown.stdout, re.MULTILINE))
    for command in COMMANDS:
        assert options_in_help(command) <= set(re.findall(r"--[\w-]+", sections[command.upper()]))


class Shell:
    """An interactive shell on a terminal, which tells what its line holds after a Tab."""

    def __init__(self, name, folder):
        # Ctrl-T prints the line between marks, and clears it.
        startup = {
            "bash": f"""source {MANUAL}/tessera.bash
                bind -x '"\\C-t": printf "<<%s>>\\n" "$READLINE_LINE"; READLINE_LINE='""",
            "zsh": f"""fpath=({MANUAL} $fpath); autoload compinit; compinit -u -D; bindkey -e
                show() {{ print -r -- "<<$BUFFER>>"; BUFFER= }}; zle -N show; bindkey '^T' show""",
            "fish": f"""source {MANUAL}/tessera.fish
                bind \\ct 'printf "<<%s>>\\n" (commandline); commandline ""'""",
        }[name]
        (folder / ".zshrc").write_text(startup + "\necho '<<ready>>'\n")
        arguments = {"bash": ["--rcfile", ".zshrc"], "zsh": ["-d"], "fish": ["-C", "source .zshrc"]}[name]
        self.terminal, far_end = os.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", program(name), *arguments, "-i"],
            stdin=far_end,
            stdout=far_end,
            stderr=far_end,
            cwd=folder,
            env={"HOME": str(folder), "TERM": "xterm", "PATH": f"{Path(TESSERA).parent}:/usr/bin:/bin"},
        )
        os.close(far_end)

    def read_until(self, pattern):
        seen = b""
        while not (found := re.search(pattern, seen, re.DOTALL)):
            assert select.select([self.terminal], [], [], 120)[0], seen
            seen += os.read(self.terminal, 4096)
        return found[1].decode()

    def complete(self, line):
        os.write(self.terminal, line.encode() + b"\t\x14")
        return self.read_until(rb"<<(.*?)>>").rstrip()


@pytest.fixture(params=["bash", "zsh", "fish"])
def shell(request, tmp_path):
    (tmp_path / "notes.txt").touch()
    # Without this folder, fish first makes completions of all the system's man pages.
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)
    started = Shell(request.param, tmp_path)
    yield started
    started.process.kill()
    started.process.wait()
    os.close(started.terminal)


def test_tab_completes(shell):
    shell.read_until(rb"<<(ready)>>.*\x1b\[\?2004h")  # the line editor has the terminal
    for typed, rest in [
        ("tessera enc", "ode"),
        ("tessera --vers", "ion"),
        ("tessera-mpi sco", "re"),
        ("tessera encode --allow-s", "pecial"),
        ("tessera encode count --offs", "ets"),
        ("tessera compare --mism", "atches"),
        ("tessera encode -f meg", "atron"),
        ("tessera dump --format ht", "ml"),
        ("tessera score --precision=bf", "16"),
        ("tessera encode --eos not", "es.txt"),
        ("tessera score --logits not", "es.txt"),
        ("tessera encode --threads not", ""),
        ("tessera encode --text not", ""),
        ("tessera encode --chunk-b", ""),
        ("tessera count --mism", ""),
    ]:
        assert shell.complete(typed) == typed + rest
