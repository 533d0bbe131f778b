"""Documents with labels, as a trainer's preprocessing saves them, and the rows that `pack` makes of them."""

import json

from support import pyarrow


def random_labelled(generator, count, lengths):
    """Pairs of ids and labels. A document's first id is its number."""
    documents = []
    for number in range(count):
        ids = [number, *(generator.randrange(50_000) for _ in range(generator.choice(lengths) - 1))]
        documents.append((ids, [token if generator.random() < 0.6 else -100 for token in ids]))
    return documents


def save_records(path, records):
    """As JSON lines, or as Parquet if the name says so."""
    if path.suffix == ".parquet":
        pyarrow().parquet.write_table(pyarrow().Table.from_pylist(records), path, row_group_size=16)
    else:
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def save_labelled(path, documents):
    return save_records(path, [{"input_ids": ids, "labels": labels} for ids, labels in documents])


def load_records(path):
    if path.suffix == ".parquet":
        return pyarrow().parquet.ParquetFile(path).read().to_pylist()
    return [json.loads(line) for line in path.read_text().splitlines()]


def unpacked(rows, field="input_ids"):
    """A field of packed rows, divided among their documents."""
    documents = []
    for row in rows:
        assert sum(row["seq_lengths"]) == len(row[field])
        values = iter(row[field])
        documents += [[next(values) for _ in range(length)] for length in row["seq_lengths"]]
    return documents


def memory_options(generator):
    """They must not change any result. Small ones take the path of an input that is larger than memory."""
    return [
        *("-j", generator.choice([1, 3])),
        *("--batch-tokens", generator.choice([3, 100, 10_000])),
        *("--run-bytes", generator.choice([200, 5000, 10**7])),
        *("--cache-bytes", generator.choice([0, 10**8])),
    ]
