"""What every command shares."""

import re

import pytest
from support import refused, tessera

COMMANDS = re.findall(r"^  (\w+) ", tessera("--help").decode(), re.MULTILINE)


def test_version_names_unicode_and_the_kernels():
    lines = tessera("--version", env={"TESSERA_CPU": "portable"}).decode().splitlines()
    assert lines[1:] == ["Unicode 16.0.0", "kernels: portable"]
    assert "avx2" in refused("encode", env={"TESSERA_CPU": "sse"}, code=2)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_ends_with_examples(command):
    assert command in tessera(command, "--help").decode().partition("\nExamples:\n")[2]


def test_mistakes_get_a_suggestion():
    assert "did you mean encode?" in refused("encdoe", code=2)
    assert "did you mean --lines?" in refused("encode", "--line", code=2)


@pytest.mark.parametrize("threads", ["0", "-1", "1.5", "many", "", "100000"])
def test_a_wrong_number_is_a_wrong_command_line(threads):
    assert "--threads" in refused("encode", "--threads", threads, code=2)


def test_a_message_is_one_line_whatever_it_quotes():
    assert "a\\nb\\u001b[31m" in refused("encode", "a\nb\x1b[31m")
