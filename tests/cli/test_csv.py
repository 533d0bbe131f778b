"""CSV and TSV as spreadsheets and Python's csv module save them."""

import csv
import gzip
import io
import json
import random

import pytest
from documents import check_reading, random_texts, warning_of
from plain_gpt2 import id_lines
from support import refused, run, tessera

TEXTS = random_texts(200)


def table(columns=("id", "text", "n"), **dialect):
    out = io.StringIO()
    writer = csv.DictWriter(out, columns, extrasaction="ignore", **dialect)
    writer.writeheader()
    writer.writerows({"id": i, "text": text, "n": "x"} for i, text in enumerate(TEXTS))
    return out.getvalue()


FORMS = {
    "commas": table(),
    "LF": table(lineterminator="\n"),
    "CR": table(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "tabs": table(("id", "text"), delimiter="\t"),
    "one column": table(("text",)),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "no last newline": table().rstrip(),
    "Excel in Germany": "\ufeffsep=;\r\n" + table(delimiter=";") + ";;\r\n  \r\n",
    "a title": "Survey of 2024,,\r\n,,\r\n" + table(),
    "two titles and comments": "Survey\r\n# of 2024, all rows, no changes\r\nBy me, 2025\r\n" + table(),
    "a title that stands apart": "Survey, 2024, all\r\n\r\n" + table(),
    "a header with a hash": "# made today\n#" + table(),
    "sep= with a bar": "sep=|\r\n" + table(delimiter="|"),
    "sep= with a caret": '"sep=^"\r\n' + table(delimiter="^"),
    "a semicolon in a name": table().replace("n\r\n", "note (a;b)\r\n", 1),
    "a capital": table().replace("text", "Text", 1),
    "Unicode text": table(delimiter="\t", quoting=csv.QUOTE_ALL).encode("utf-16"),
    "gzip": gzip.compress(table().encode()),
}


@pytest.mark.parametrize("name", FORMS)
def test_tables_as_people_save_them(tmp_path, name):
    content = FORMS[name] if isinstance(FORMS[name], bytes) else FORMS[name].encode()
    (tmp_path / "a.csv").write_bytes(content)
    check_reading(TEXTS, tmp_path / "a.csv", shards=(2,))
    assert tessera("encode", "--csv", "--chunk-bytes", 1, stdin=content) == id_lines(TEXTS)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONE])
@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_backslashes_as_python_writes_them(tmp_path, quoting, delimiter):
    path = tmp_path / "a.csv"
    path.write_bytes(table(doublequote=False, escapechar="\\", quoting=quoting, delimiter=delimiter).encode())
    check_reading(TEXTS, path, "--quoting", "backslash", shards=())
    assert "--quoting" in refused("count", path)


@pytest.mark.parametrize(
    ("rows", "quoting", "texts"),
    [
        (rb"id,text" + b"\n" + rb'1,"a \"b\" c"', "backslash", ['a "b" c']),
        (b"id,text\n" + rb"1,a \"b\" in C:\data", "backslash", [r'a "b" in C:\data']),
        (b'text\tn\n"Hi," he said\t1\n"Bye"\t2\n', "none", ['"Hi," he said', '"Bye"']),
        (b'text\tn\n"It was\t1\nvery\t2\nlate"\t3\n', "none", ['"It was', "very", 'late"']),
        (b'n\ttext\n1\t"It was\n2\tvery\n3\tlate"\n', "none", ['"It was', "very", 'late"']),
        (b'n\ttext\n1\t"It was\n2\tvery\n3\tlate"\n', "double", ["It was\n2\tvery\n3\tlate"]),
    ],
)
def test_another_rule_for_quotes_must_be_named(rows, quoting, texts):
    for options in (), ("--bad-records", "skip"), ("--chunk-bytes", 1):
        error = refused("encode", "--csv", *options, stdin=rows)
        assert "line 2: " in error and f"--quoting {quoting}" in error
    assert tessera("encode", "--quoting", quoting, stdin=rows) == id_lines(texts)


def test_quotes_that_leave_no_doubt():
    rows = b'n\ttext\n1\t5" nails\n2\t"def f():\n\treturn 1"\n3\t"a\nb\tc"\n'
    assert tessera("encode", "--csv", stdin=rows) == id_lines(['5" nails', "def f():\n\treturn 1", "a\nb\tc"])


def test_a_space_after_each_comma():
    assert tessera("encode", "--csv", stdin=b'id, text\n1, a\n2, "b, c"\n') == id_lines(["a", "b, c"])
    assert tessera("encode", "--csv", stdin=b"id,text\n1, a\n") == id_lines([" a"])


def test_chunks_change_nothing_in_a_broken_table():
    choose = random.Random(3)
    for _ in range(60):
        header = choose.choice(["text,n\n", "n\ttext\r\n", "text\n", "text;n\r"])
        rows = header + "".join(
            choose.choices(['"', '"', ",", ";", "\t", "\n", "\n", "\r", " ", "a", "\\"], k=120)
        )
        quoting = ("--quoting", choose.choice(["double", "backslash", "none"]))
        command = ("encode", *quoting, "--bad-records", "skip", "--per-document", "-", "-o", "/dev/null")
        whole, in_chunks = (run(*command, "--chunk-bytes", size, stdin=rows.encode()) for size in (999, 1))
        assert (whole.stdout, whole.stderr) == (in_chunks.stdout, in_chunks.stderr), rows


def test_empty_tables():
    assert tessera("encode", "--csv") == tessera("encode", "--csv", stdin=b"id,text\r\n") == b""


@pytest.mark.parametrize(
    ("row", "cause"), [("3,a,b", "3 cells, and the header 2"), ("3", "1 cell,"), ('3,"cut sh', "not closed")]
)
def test_bad_rows_are_named_by_line(row, cause):
    rows = f'id,text\n1,"two\nlines"\n\n{row}\n'.encode()
    for size in 1, 1000:
        error = refused("encode", "--csv", "--chunk-bytes", size, stdin=rows)
        assert "line 5: " in error and cause in error
    assert run("encode", "--csv", "--bad-records", "skip", stdin=rows).stdout == id_lines(["two\nlines"])


@pytest.mark.parametrize(
    "rows",
    [
        "id,body\n1,a\n",
        "A title\nid,body\n1,a\n",
        "kind,body\ntext,a\nimage,b\n",
        "kind,body\r\r\ntext,a\r\r\nimage,b\r\r\n",
        "#kind,body\ntext,a\n",
        "# id,kind,body\n1,text,a\n",
        "kind,body\ntext,a,\n",
        '"kind","body"\n"1","text","a"\n',
        ",body\n0,text\n1,more\n",
        "body\nsome\ntext\nmore\n",
        'id,body\n1,"Hello\nText\nmore"\n2,bye\n',
    ],
)
def test_a_row_of_data_is_never_the_header(rows):
    error = refused("count", "--csv", stdin=rows.encode())
    assert 'no column "text" (the table has ' in error and '"body")' in error


@pytest.mark.parametrize(
    "header", ["#id,type,text", "#,type,text", "# id,type,text", "# id, text\nid,type,text"]
)
def test_a_header_may_begin_with_a_hash(header):
    rows = f"{header}\n1,text,one\n2,note,two\n".encode()
    assert tessera("encode", "--csv", stdin=rows) == id_lines(["one", "two"])


def test_a_header_past_the_limit():
    header = ",".join(f"column_{i}" for i in range(100_000))
    assert "limit of 1 MiB" in refused("count", "--csv", stdin=f"{header},text\n".encode())


def test_a_table_can_still_be_read_as_text(tmp_path):
    (path := tmp_path / "a.TSV").write_text("id\ttext\n1\ta\n")
    assert tessera("encode", path) == id_lines(["a"])
    assert tessera("encode", path, "--lines") == id_lines(["id\ttext", "1\ta"])
    assert tessera("encode", path, "--binary") == id_lines([path.read_text()])


def test_kept_cells_are_strings():
    rows = tessera(
        "count", "--csv", "--keep", "id", "--per-document", "-", "-o", "/dev/null", stdin=b"id,text\n007,a\n"
    )
    assert json.loads(rows) == {"doc": 0, "tokens": 1, "bytes": 1, "path": "-", "line": 2, "id": "007"}


def test_invalid_utf8():
    rows = b"id,text\n\xff,caf\xe9\n"
    assert "byte 8: invalid UTF-8" in warning_of("count", "--csv", stdin=rows)
    assert tessera("encode", "--csv", "--invalid-utf8", "replace", stdin=rows) == id_lines(["caf\ufffd"])
