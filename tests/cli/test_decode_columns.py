"""`decode --columns` on debug files as scripts and spreadsheets write them."""

import gzip

import pytest
from support import refused, run, tessera

# 15496 995 is "Hello world"; 1 is a quote, 11 a comma, 26 a semicolon, 28 "=", 197 a tab and 198 a newline.
CASES = {
    "tsv": ("p,t", "n\tp\tt\n7\t15496 995\t15496\n", "n\tp\tt\n7\tHello world\tHello\n"),
    "spellings": (
        "p",
        "p\tn\n15496,995\t1\n[15496, 995]\t2\ntensor([15496,   995], device='cuda:0')\t3\n[]\t4\n\t5",
        "p\tn\nHello world\t1\nHello world\t2\nHello world\t3\n\t4\n\t5",
    ),
    "padding": ("p", "p\n-100 15496 -100 50256\n", "p\nHello<|endoftext|>\n"),
    "comments": ("p", "# run 3, p\n#\n\nn\tp\n1\t995\n\n", "# run 3, p\n#\n\nn\tp\n1\t world\n\n"),
    "header in a comment": ("n,p", "# run\n#n\tp\n15496\t995\n", "# run\n#n\tp\nHello\t world\n"),
    "title": ("p", "Results, day 3\n\nn,p\n1,995\n", "Results, day 3\n\nn,p\n1, world\n"),
    "quoted": ("p", '"a","p"\n"x, ""y""\nz","[15496,\n 995]"\n', '"a","p"\n"x, ""y""\nz",Hello world\n'),
    "unquoted brackets": ("t", "p,t,n\n[1, 2],tensor([15496, 995]),3\n", "p,t,n\n[1, 2],Hello world,3\n"),
    "brackets as text": ("p", "a\tp\tb\n[\t995\t]\n", "a\tp\tb\n[\t world\t]\n"),
    "brackets as text in CSV": ("p", "a,p,b\n(,995,)\n", "a,p,b\n(, world,)\n"),
    "stray quotes": (
        "p",
        'a\tp\n"Hi" I said\t995\n"open\t995\n',
        'a\tp\n"Hi" I said\t world\n"open\t world\n',
    ),
    "excel": (
        "p",
        "\ufeffp;loss\r\n15496, 995;0,5\r\n26;1\r\n",
        '\ufeffp;loss\r\nHello world;0,5\r\n";";1\r\n',
    ),
    "escapes": ("p", "p,n\n28 197 198,1\n1 11,2\n163,3\n", 'p,n\n\'=\\t\\n,1\n""",",2\n\\xe7,3\n'),
    "numbers with a header": ("2", "n\tp\n1\t995\n", "n\tp\n1\t world\n"),
    "numbers without": ("2,2", "a\t15496\nb\t995\n", "a\tHello\nb\t world\n"),
    "one column of lists": ("p", "p\n[15496, 995]\n15496,995\n", "p\nHello world\nHello world\n"),
    "quotes that span rows": (
        "p",
        's\tp\n"It was late\t15496 995\nand dark\t464 3290\nshe said."\t40 588\n',
        's\tp\n"It was late\tHello world\nand dark\tThe dog\nshe said."\tI like\n',
    ),
    "the same in CSV": ("p", 's,p\n"It,15496 995\nwas",40\n', 's,p\n"It,Hello world\nwas",I\n'),
    "a number in quoted lines": ("p", 's,p\n"in 1999,2000\nwe",40\n', 's,p\n"in 1999,2000\nwe",I\n'),
    "a first row like a comment": (
        "2",
        "# run\n#tag day\t15496\nb\t995\n",
        "# run\n#tag day\tHello\nb\t world\n",
    ),
    "a semicolon in a name": ("p", "id,note (a;b),p\n1,x,995\n", "id,note (a;b),p\n1,x, world\n"),
    "the same by number": ("3", "id,note (a;b),p\n1,x,995\n", "id,note (a;b),p\n1,x, world\n"),
    "empty": ("p", "", ""),
    "jsonl": (
        "t,p,a.b",
        '\ufeff{"x": "\\"p\\": [1]", "p" : [15496, 995], "t":"1 198", "a": {"b": [995]}, "l": NaN}\r\n\n'
        '{"p": null, "t": [], "a": {"p": 1.50, "b": 28}}',
        '\ufeff{"x": "\\"p\\": [1]", "p" : "Hello world", "t":"\\"\\n", "a": {"b": " world"}, "l": NaN}\r\n\n'
        '{"p": null, "t": "", "a": {"p": 1.50, "b": "="}}',
    ),
    "a key twice": ("p", '{"p":[1],"p":[995]}\n', '{"p":[1],"p":" world"}\n'),
    "jsonl by number": ("2", '{"a":[1],"b":[995]}\n', '{"a":[1],"b":" world"}\n'),
}


@pytest.mark.parametrize("name", CASES)
def test_only_the_cells_change(name):
    columns, given, expected = CASES[name]
    assert tessera("decode", "--columns", columns, stdin=given.encode()).decode() == expected


def test_a_header_that_looks_like_ids_is_an_error():
    for cell in b"15496.0 995.0", b"tensor([1, ..., 2])":
        assert "row 1, column 2" in refused("decode", "--columns", 2, stdin=b"0\t" + cell + b"\n1\t995\n")
    assert run("decode", "--columns", 2, stdin=b"n\ttop5\n1\t995\n").stderr == b""


def test_many_columns():
    names = [f"c{i}" for i in range(15_000)]
    header = ",".join(names)
    decoded = tessera(
        "decode", "--columns", header, stdin=f"{header}\n{','.join(['40'] * len(names))}".encode()
    )
    assert decoded.decode() == f"{header}\n{','.join('I' * len(names))}"


def test_packed_and_converted_files():
    for stored in (gzip.compress(b"p\n995\n"), "p\n995\n".encode("utf-16")):
        assert tessera("decode", "--columns", "p", stdin=stored) == b"p\n world\n"


def test_padding_and_special_tokens():
    assert tessera("decode", "--columns", "p", "--pad-id", 70000, stdin=b"p\n995 70000\n") == b"p\n world\n"
    assert tessera("decode", "--columns", "p", "--skip-special", stdin=b"p\n995 50256\n") == b"p\n world\n"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("n\tp\n1\t995\n2\toops\n", 'row 3, column p: "oops" is not a list of ids'),
        ("# c\nn\tp\n1\t99999\n", "row 3, column p: id 99999"),
        ("n\tp\n1\ttensor([1, ..., 2])\n", "tolist"),
        ("n\tp\n1\n", "row 2, column p"),
        ("n,p\n1,15496,995\n", "row 2: "),
        ("n\tq\n1\t2\n", "no column p among n, q"),
        ('{"p":[1]}\n{"q":[1]}\n', "row 2, column p"),
        ('{"p":[1]}\n{"p":[1\n', "row 2: broken JSON"),
        ('{"p":[1], "q": oops}\n', "row 1: broken JSON"),
        ('[{"p":[1]}]', "jq -c"),
        ('{"p":[1.5]}\n', "row 1, column p"),
    ],
)
def test_bad_cells_are_named(given, words, tmp_path):
    (tmp_path / "in.txt").write_text(given)
    error = refused("decode", "--columns", "p", tmp_path / "in.txt", "-o", tmp_path / "out")
    assert "in.txt: " in error and words in error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("args", [("--columns", "0"), ("--columns", "a,,b"), ("--columns", "a", "x", "y")])
def test_wrong_command_lines(args):
    assert "--columns" in refused("decode", *args, code=2)


def test_parquet_is_refused_with_advice_that_works():
    assert "input_ids" in refused("decode", "--columns", "p", stdin=b"PAR1\x15\x04\x15\0")
