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
    "a semicolon in a name": table().replace("n\r\n", "note (a;b)\r\n", 1),
    "a capital": table().replace("text", "Text", 1),
    "Unicode text": table(delimiter="\t", quoting=csv.QUOTE_ALL).encode("utf-16"),
    "gzip": gzip.compress(table().encode()),
}


@pytest.mark.parametrize("name", FORMS)
def test_tables_as_people_save_them(tmp_path, name):
    content = FORMS[name] if isinstance(FORMS[name], bytes) else FORMS[name].encode()
    (tmp_path / "a.csv").write_bytes(content)
    check_reading(TEXTS, tmp_path / "a.csv", "--field", "text", shards=(2,))
    assert tessera("encode", "--csv", "--chunk-bytes", 1, stdin=content) == id_lines(TEXTS)


def test_quotes_that_are_plain_text():
    rows = b'text\tn\n"Hi," he said\t1\n5" nails\t2\n'
    assert tessera("encode", "--csv", stdin=rows) == id_lines(['"Hi," he said', '5" nails'])
    assert "a quote joins" in warning_of("count", "--csv", stdin=b'text\tn\n"It was\t1\nlate"\t2\n')


def test_a_space_after_each_comma():
    assert tessera("encode", "--csv", stdin=b'id, text\n1, a\n2, "b, c"\n') == id_lines(["a", "b, c"])
    assert tessera("encode", "--csv", stdin=b"id,text\n1, a\n") == id_lines([" a"])


def test_chunks_change_nothing_in_a_broken_table():
    choose = random.Random(3)
    for _ in range(60):
        header = choose.choice(["text,n\n", "n\ttext\r\n", "text\n", "text;n\r"])
        rows = header + "".join(choose.choices(['"', '"', ",", ";", "\t", "\n", "\n", "\r", " ", "a"], k=120))
        command = ("encode", "--csv", "--bad-records", "skip", "--per-document", "-", "-o", "/dev/null")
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


def test_a_missing_column_lists_the_others():
    assert 'no column "text" (the table has "id", "body")' in refused(
        "count", "--csv", stdin=b"id,body\n1,a\n"
    )
    assert "above" in warning_of("count", "--csv", stdin=b"kind,body\ntext,a\nimage,b\n")
    assert "above" in warning_of("count", "--csv", stdin=b'id,body\n1,"Hello\nText\nmore"\n2,bye\n')


def test_a_column_of_row_numbers_may_be_named_with_a_hash():
    rows = b"#,type,text\n1,text,hello\n2,image,bye\n"
    assert tessera("encode", "--csv", stdin=rows) == id_lines(["hello", "bye"])


def test_kept_cells_are_strings():
    rows = tessera(
        "count", "--csv", "--keep", "id", "--per-document", "-", "-o", "/dev/null", stdin=b"id,text\n007,a\n"
    )
    assert json.loads(rows) == {"doc": 0, "tokens": 1, "bytes": 1, "path": "-", "line": 2, "id": "007"}


def test_invalid_utf8():
    rows = b"id,text\n\xff,caf\xe9\n"
    assert "byte 8: invalid UTF-8" in warning_of("count", "--csv", stdin=rows)
    assert tessera("encode", "--csv", "--invalid-utf8", "replace", stdin=rows) == id_lines(["caf\ufffd"])
