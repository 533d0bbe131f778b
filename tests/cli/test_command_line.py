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
def test_help_is_grouped_and_ends_with_examples(command):
    text = tessera(command, "--help").decode()
    options, _, examples = text.partition("\nExamples:\n")
    assert {"Output", "General"} < set(re.findall(r"^(\w+):$", options, re.MULTILINE))
    assert examples and all(f"tessera {command}" in line for line in examples.splitlines())
    assert tessera("help", command).decode() == text


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("encdoe", "encode"),
        ("evl", "eval"),
        ("help socre", "score"),
        ("--verison", "--version"),
        ("encode --line", "--lines"),
        ("encode --hlep", "--help"),
        ("score --logts=x.npy", "--logits"),
        ("eval --modle x", "--model"),
    ],
)
def test_mistakes_get_a_suggestion(typed, meant):
    assert f"did you mean {meant}?" in refused(*typed.split(), code=2)


@pytest.mark.parametrize("threads", ["0", "-1", "1.5", "many", "", "100000"])
def test_a_wrong_number_is_a_wrong_command_line(threads):
    assert "--threads" in refused("encode", "--threads", threads, code=2)


def test_a_message_is_one_line_whatever_it_quotes():
    assert "a\\nb\\u001b[31m" in refused("encode", "a\nb\x1b[31m")


def configured(tmp_path, text):
    (tmp_path / "c.toml").write_text(text)
    return "--config", tmp_path / "c.toml"


@pytest.mark.parametrize(
    ("config", "text"),
    [
        ('[encode]\nseparator = "\\n\\n"', b"a\n\nb"),
        ('\ufeff[decode]\r\nlines = true\r\n[ encode ] # note\r\nseparator = "###" # note\r\n', b"a###b"),
        ("[encode]\nseparator = ','\neos = false\nchunk_bytes = 1_000", b"a,b"),
    ],
)
def test_config_is_real_toml(config, text, tmp_path):
    assert tessera("encode", *configured(tmp_path, config), stdin=text) == b"64\n65\n"


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ('[encode]\ntext = "a', "line 2"),
        ("[encod]\neos = true", "encode?"),
        ("eos = true", "table"),
        ("[encode]\neos = 3", "true"),
        ('[encode]\nformat = "text"', "c.toml: --format"),
        ("[encode]\nthreads = 0", "c.toml: --threads"),
    ],
)
def test_a_wrong_config_is_refused(config, named, tmp_path):
    assert named in refused("encode", *configured(tmp_path, config), code=2)


def test_the_command_line_replaces_a_rival_in_the_config(tmp_path):
    config = configured(tmp_path, "[encode]\nlines = true")
    assert tessera("encode", *config, "--separator", ",", stdin=b"a,b") == b"64\n65\n"
    assert "also an input" in refused("encode", *config, "-o", config[1], code=2)


def test_rivals_exclude_each_other_unless_one_is_turned_off(tmp_path):
    assert "--lines excludes --jsonl" in refused("encode", "--jsonl", "--lines", code=2)
    assert tessera("encode", "--lines=false", "--separator", ",", stdin=b"a,b") == b"64\n65\n"
    config = configured(tmp_path, "[encode]\nlines = true\njsonl = false")
    assert tessera("encode", *config, stdin=b"a\nb") == b"64\n65\n"


def test_empty_values():
    assert "-o needs a value" in refused("encode", "--eos", "-o", code=2)
    assert tessera("encode", "--text=", "--eos") == b"50256\n"
    assert "--labels: it is empty" in refused("encode", "--labels", "", code=2)


def test_odd_file_names(tmp_path):
    for name in "[a,b]", "-x", "--y=":
        (tmp_path / name).write_text("a")
    assert tessera("encode", "[a,b]", "--", "-x", "--y=", cwd=tmp_path) == b"64\n" * 3


@pytest.mark.parametrize("text", ["{}", "[]", "[a,b]", "[[aa]]", "%%"])
def test_values_that_the_parser_could_take_for_its_own_syntax(text, tmp_path):
    expected = tessera("encode", stdin=text.encode())
    assert tessera("encode", "--text", text) == tessera("encode", f"--text={text}") == expected
    assert tessera("encode", *configured(tmp_path, f"[encode]\ntext = '{text}'")) == expected


def test_a_quoted_nul_does_not_end_the_message():
    assert "--format bin" in refused("decode", stdin=b"@\0P\xc4")


def test_a_flag_that_is_off_leaves_its_rivals_to_the_config(tmp_path):
    config = tmp_path / "c.toml"
    config.write_text('[encode]\nseparator = ","\n')
    assert tessera("encode", "--config", config, "--lines=false", stdin=b"a,b") == b"64\n65\n"
