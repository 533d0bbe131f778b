"""Folders as `datasets`, Spark, Dask and the Hub lay them out. The check dataset_folders tries real ones."""

import gzip
import json

import pytest
from documents import check_reading, warning_of
from plain_gpt2 import id_lines
from support import pyarrow, refused, run, tessera, warnings

CARD = "---\nlicense: mit\n---\n# A card\n"


def content_of(name, rows):
    if not isinstance(rows, list):
        return rows.encode() if isinstance(rows, str) else rows
    if name.endswith(".gz"):
        return gzip.compress(content_of(name[:-3], rows))
    if name.endswith(".csv"):
        return "".join(f"{row}\n" for row in ["text", *rows]).encode()
    if ".json" in name:
        return "".join(json.dumps({"text": row}) + "\n" for row in rows).encode()
    pa = pyarrow()
    table, sink = pa.table({"text": rows}), pa.BufferOutputStream()
    if name.endswith(".arrow"):
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
    else:
        pa.parquet.write_table(table, sink)
    return sink.getvalue().to_pybytes()


@pytest.fixture
def make(tmp_path):
    """Makes a folder. A list is the texts of a file's records, in the format that its name says."""

    def write(files, folder="set"):
        for name, rows in files.items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content_of(name, rows))
        return tmp_path / folder

    return write


def reads(texts, *args, **options):
    result = run("encode", *args, **options)
    assert (result.stderr.decode(), result.stdout) == ("", id_lines(texts))


def card(configs):
    return f"---\nconfigs:\n{configs}\n---\nconfigs: is also a word of this card: [\n"


A, B, NO = ["a"], ["b"], ["no"]
SCRIPT = "import datasets\n"
ONE_SPLIT = {
    "a card": {"README.md": CARD, "LICENSE": "MIT", "load.py": SCRIPT, "train.jsonl": A + B},
    "a card beside Parquet": {
        "README.md": CARD,
        "dataset_infos.json": "{}",
        "stats.json": '{"rows": 2}',
        "files.json": '[{"name": "a"}]',
        "figure.png": b"\x89PNG",
        "data/train-00000-of-00002.parquet": A,
        "data/train-00001-of-00002.parquet": B,
    },
    "a summary beside JSON": {"0.jsonl": A, "1.json.gz": B, "stats.json": '{\n"rows": 2}'},
    "what datasets passes over": {"0.jsonl": A + B, "__old__/0.jsonl": A, "config.json": '{"text": "raw"}'},
    "Spark": {"part-0.parquet": A + B, "_temporary/0/part-0.parquet": A + B, "_SUCCESS": ""},
    "Spark's JSON": {"part-0.json": A, "part-1.json": B, "part-2.json": "", "_SUCCESS": "", "_started_7": ""},
    "Dask": {"part.0.parq": A, "part.1.parq": B, "_metadata": NO, "_common_metadata": NO, "README.md": CARD},
    "partitions": {"kind=prose/0.parquet": A, "kind=unit_test/0.parquet": B},
    "no extensions": {"000000_0": A, "000001_0": B},
    "a file for each record": {"1.json": '{\n "text": "a"\n}', "2.json": '{"text": "b"}', "README.md": CARD},
    "data named like a card": {"README_pairs.jsonl": A, "licenses.jsonl": B},
    "words that only hold a keyword": {"contest.jsonl": A, "trainers.jsonl": B},
    "the order of datasets' patterns": {"train_z.jsonl": A, "a_train.jsonl": B},
    "the cache after a map": {
        "default/0.0.0/ab/test_set-train.arrow": A + B,
        "default/0.0.0/ab/cache-12.arrow": NO,
        "default/0.0.0/ab/tmpx1y2": NO,
        "default/0.0.0/ab/dataset_info.json": "{}",
    },
    "a default config": {
        "README.md": card(
            "- config_name: sample\n  data_files: sample/*\n- config_name: default\n  data_files: data/*"
        ),
        "data/x.jsonl": A + B,
        "sample/x.jsonl": A,
    },
    "patterns in the card's order, each file once": {
        "README.md": card("- {config_name: one, data_dir: ./d/, data_files: [z.csv, '**/*.csv', 'no/*']}"),
        "d/z.csv": A,
        "d/e/test.csv": B,
        "x.csv": NO,
    },
}


@pytest.mark.parametrize("name", ONE_SPLIT)
def test_each_row_once_and_nothing_else(make, name):
    check_reading(A + B, make(ONE_SPLIT[name]), shards=(2,))


def test_verbose_lists_what_was_left_out(make):
    told = run("count", make(ONE_SPLIT["a card"]), "-v").stderr.decode()
    assert [line.rpartition("/")[2] for line in told.splitlines() if "left out" in line] == [
        "LICENSE",
        "README.md",
        "load.py",
    ]


def saved(split, rows):
    state = json.dumps({"_data_files": [{"filename": "data-00000-of-00001.arrow"}]})
    files = {"state.json": state, "data-00000-of-00001.arrow": rows, "data-00001-of-00002.arrow": NO}
    return {f"{split}/{name}": content for name, content in files.items()}


TWO_SPLITS = {
    "file names": ("test", {"README.md": CARD, "train.jsonl": A, "test.jsonl": B}),
    "other words": ("validation", {"my-training2.jsonl": A, "x/dev.0.jsonl": B}),
    "folder names": ("test", {"train/test.jsonl": A, "x_eval/0.jsonl": B}),
    "a folder named for one": ("test", {"training_data/train.jsonl": A, "training_data/z_test.jsonl": B}),
    "shards": ("z_sft", {"data/train-00000-of-00001.parquet": A, "data/z_sft-00000-of-00001-ab.parquet": B}),
    "a partition": ("z", {"split=train/0.parquet": A, "split=z/0.parquet": B}),
    "save_to_disk": (
        "z",
        {"dataset_dict.json": '{"splits": ["train", "z"]}', **saved("train", A), **saved("z", B)},
    ),
    "the cache": ("z", {"dataset_info.json": "{}", "a-b-train.arrow": A, "a-b-z-00000-of-00001.arrow": B}),
    "a card": (
        "z",
        {
            "README.md": "\ufeff"
            + card(
                "- config_name: a\n  data_files:\n  - {split: train, path: 1*}\n  - {split: z, path: [2*]}"
            ).replace("\n", "\r\n"),
            "1.jsonl": A,
            "2.jsonl": B,
        },
    ),
}


@pytest.mark.parametrize("name", TWO_SPLITS)
def test_one_of_several_splits_must_be_chosen(make, name):
    other, files = TWO_SPLITS[name]
    folder = make(files)
    for options in (), ("--dataset-split", "none"):
        error = refused("encode", folder, *options)
        assert '"train"' in error and f'"{other}"' in error and "--dataset-split" in error
    assert "--dataset-split" in refused("encode", folder, "--glob", "!*.md")
    reads(A, folder, "--dataset-split", "train")
    reads(B, folder, "--dataset-split", other)
    assert sorted(tessera("encode", folder, "--glob", "*").splitlines()) == id_lines(A + B).splitlines()


def test_a_pattern_may_exclude_the_other_split(make):
    reads(A, make(TWO_SPLITS["file names"][1]), "--glob", "!test*")
    reads(A, make(TWO_SPLITS["a card"][1], "card"), "--glob", "!2*")


@pytest.mark.parametrize("names", [["1.txt", "2.txt"], [f"{i}.py" for i in range(5)]])
def test_one_table_does_not_hide_a_corpus(make, names):
    folder = make({"fixture.parquet": NO, **dict.fromkeys(names, "a")})
    assert "more other files" in refused("count", folder)
    reads(A * len(names), folder, "--glob", "!*.parquet")
    reads(NO, folder, "--glob", "*.parquet")


def test_what_may_surprise_gets_a_warning(make):
    for name in "book.txt", "c.csv":
        folder = make({"a.jsonl": A, "b.jsonl": B, name: "text\nno\n"}, f"with-{name}")
        assert f"{name}: left out" in warning_of("count", folder)
    folder = make({"data/train-00000-of-00003.parquet": A, "data/train-00002-of-00003.parquet": B})
    assert "missing" in warning_of("count", folder)
    reads(A + B, folder, "--glob", "*")


def test_only_some_files_are_named_for_a_split(make):
    folder = make({"train.jsonl": A, "wiki.jsonl": B})
    assert "wiki.jsonl for none" in refused("count", folder)
    reads(A, folder, "--dataset-split", "train")
    reads(A + B, folder, "--glob", "*")


@pytest.mark.parametrize("other", ["train.parquet", "train.jsonl.gz", "train.csv", "x/train-1.arrow"])
def test_the_same_rows_in_two_formats(make, other):
    folder = make({"train.jsonl": A, other: A, "train_2.jsonl": B})
    error = refused("count", folder)
    assert "train.jsonl" in error and other in error and "--glob" in error
    reads(A + B, folder, "--glob", "*.jsonl")
    reads(A + B, folder, "--glob", "*.jsonl", "--dataset-split", "train")


def test_configs(make):
    configs = "- config_name: en\n  data_dir: en\n- config_name: 2024\n  data_files: b.jsonl"
    folder = make({"README.md": card(configs), "en/train.jsonl": A, "en/test.jsonl": NO, "b.jsonl": B})
    for options in (), ("--dataset-config", "fr"):
        assert '"en", "2024"; choose one with --dataset-config' in refused("count", folder, *options)
    reads(A, folder, "--dataset-config", "en", "--dataset-split", "train")
    reads(B, folder, "--dataset-config", "2024")
    make({"README.md": card(configs + "\n  default: true")})
    reads(B, folder)
    make({"README.md": CARD})
    reads(A, folder, "--dataset-config", "en", "--dataset-split", "train")
    assert "--dataset-split" in refused("count", folder / "b.jsonl", "--dataset-split", "train", code=2)


@pytest.mark.parametrize(
    ("configs", "cause"),
    [
        ("- config_name: a\n  data_files: [a.jsonl", "broken YAML"),
        ("- data_files: a.jsonl", "config_name"),
        ("- config_name: a\n  data_files: [a.jsonl, b.jsonl]", "b.jsonl"),
        ("- config_name: a\n  data_files: data/*", "data/*"),
        ("- config_name: a\n  data_dir: data", "data/"),
        ("- config_name: a\n  filters: [[n, '>', 1]]", '"filters"'),
        ("- config_name: a\n  encoding: latin-1", '"encoding"'),
    ],
)
def test_a_card_that_cannot_be_followed(make, configs, cause):
    folder = make({"README.md": card(configs), "a.jsonl": A})
    assert cause in refused("count", folder)
    reads(A, folder, "--glob", "*.jsonl")


def test_no_part_of_a_dataset_is_passed_over_in_silence(make):
    assert "xz -d" in refused("count", make({"0.jsonl": A, "1.jsonl.xz": b"\xfd7zXZ\0\0\4"}, "packed"))
    assert "line 1" in refused("count", make({"0.json": A + B, "1.json": "<html>"}, "damaged"))
    two_lists = '{"a": [{"text": "a"}], "b": [{"text": "b"}]}'
    assert "jq -c" in refused("count", make({"0.jsonl": A, "1.json": two_lists}, "lists"))
    reads(A + B, make({"0.jsonl": A, "1.jsonl-part": B, "notes.md": "no"}, "renamed"), "--jsonl")
    (folder := make(saved(".", A), "saved")).joinpath("data-00000-of-00001.arrow").unlink()
    assert "data-00000-of-00001.arrow" in refused("count", folder)


def test_rows_that_the_owner_may_not_see(make):
    folder = make({"part-0.parquet": A, "_tmp/part-0.parquet": A})
    assert "_tmp/part-0.parquet" in refused("count", folder)
    reads(A, folder, "--glob", "!_tmp/**")
    reads(A + B, make({"_key=1/0.parquet": A, "_key=2/0.parquet": B}, "partitions"))

    wrapped = {"README.md": card("- config_name: a\n  field: data"), "a.json": '{"data": [{"text": "a"}]}'}
    reads(A, make(wrapped, "wrapped"))
    described = wrapped | {"a.json": '{"text": "about", "data": [{"text": "a"}]}'}
    assert '"data"' in refused("count", make(described, "described"))

    saved_twice = {"dataset_dict.json": '{"splits": ["train"]}', **saved("train", A), **saved("test", NO)}
    reads(A, make(saved_twice, "saved"))


def test_csv_in_a_folder_needs_an_option(make):
    folder = make({"README.md": CARD, "a.csv": A, "b.csv": B})
    assert "--csv" in refused("count", folder)
    reads(A + B, folder, "--csv")
    reads(A + B, folder, "--field", "text")


def test_the_hugging_face_cache(make, tmp_path):
    repository = make({"blobs/1": NO, "blobs/2": A, "refs/main": "bb22"}, "hub/datasets--me--set")
    for commit, blob in ("aa1111", 1), ("bb22", 2):
        (repository / "snapshots" / commit).mkdir(parents=True)
        (repository / "snapshots" / commit / "train.parquet").symlink_to(f"../../blobs/{blob}")
    env = {"HF_HUB_CACHE": str(tmp_path / "hub")}
    for path in repository, tmp_path / "hub", "me/set", "me/set@main":
        reads(A, path, env=env)
    reads(NO, "me/set@aa11", env=env)
    assert "--revision a " in refused("count", "me/set@a", env=env)
    assert "hf download me/other --repo-type dataset" in refused("count", "me/other", env=env)
    (repository / "refs/main").unlink()
    assert "which snapshot" in refused("count", repository)


def test_several_builds_in_the_cache_of_datasets(make):
    build = {"dataset_info.json": "{}", "set-train.arrow": A}
    folder = make({f"{config}/0.0.0/ab/{name}": build[name] for config in ("en", "fr") for name in build})
    assert '"en/0.0.0/ab/", "fr/0.0.0/ab/"' in refused("count", folder)
    reads(A, folder, "--dataset-config", "fr")


@pytest.mark.parametrize(
    ("kind", "log"), [("Delta", "_delta_log/00000.json"), ("Iceberg", "metadata/00001-ab.metadata.json")]
)
def test_tables_that_keep_deleted_rows_are_refused(make, kind, log):
    folder = make({"data/0.parquet": A, log: "{}"})
    for options in (), ("--glob", "*.parquet"):
        assert kind in refused("count", folder, *options)


def test_in_source_code_every_file_is_text(make):
    files = {
        "LICENSE": "MIT",
        "README.md": "---\ntitle: [\n---\n",
        "__init__.py": "",
        "data.csv": "id,text\n1,a\n",
        "events.log": '{"level": 1}\n{"level": 2}\n',
        "fixture.bin": "\0\1\2\0",
        "locale.json": '{\n  "messages": {"text": "a"}\n}\n',
        "min.json": '{"messages":[{"id":"hello"}],"ids":[1],"text":{"a":"b"}}',
        "package.json": '{\n  "name": "a",\n  "contributors": [{"name": "b"}]\n}\n',
        "test/a_test.py": "pass\n",
        "train.py": "import datasets\n",
    }
    reads(files.values(), make(files))
    folder = make({"zz.json": A, "zzz.json": '[{"text": "b"}]'})
    reads([*files.values(), "a", "b"], folder)
    reads(["", "pass\n", "import datasets\n"], folder, "--glob", "*.py")


def test_a_list_without_the_field_is_text_only_among_many_files(make):
    listed = '[{"body": "a"}]'
    folder = make({"list.json": listed, "notes.txt": "b"})
    assert "--field" in refused("count", folder)
    reads([*"x" * 10, listed, "b"], make({f"{i}.py": "x" for i in range(10)}))


def test_an_archive_among_text_can_be_left_out(make):
    folder = make({"a.txt": "a", "b.zip": b"PK\3\4\0\0"})
    assert "--glob" in refused("count", folder)
    reads(A, folder, "--glob", "!*.zip")


def test_an_earlier_output_in_the_folder_is_no_text(make):
    folder = make({"a.txt": "a", "b.txt": "b", "c.bin": "\x40\0\x41\0", "c.bin.manifest.json": "{}"})
    assert "token file" in refused("count", folder)


IDS = '{"input_ids": [15496, 995]}\n'


@pytest.mark.parametrize("command", [["decode"], ["pack"], ["dump", "--ids"]])
def test_readers_of_token_files_check_a_choice_as_readers_of_text_do(make, tmp_path, command):
    name = "data/train-00000-of-00002.jsonl"
    folder = make({name: IDS})
    assert "missing" in warnings(*command, folder)
    assert "no file matches --glob" in refused(*command, folder, "--glob", "*.parquet")
    assert "--dataset-split" in refused(*command, folder / name, "--dataset-split", "test", code=2)
    assert "name the folder" in warnings(*command, folder / name, "--glob", "*.bin")
    (tmp_path / "empty").mkdir()
    assert "no files" in warnings(*command, tmp_path / "empty")


def test_a_split_may_be_meant_for_one_source_of_a_mix(make):
    folder = make({"train.jsonl": IDS, "test.jsonl": '{"input_ids": [13]}\n'})
    sources = ["--mix", f"1:{folder}", "--mix", f"1:{folder / 'train.jsonl'}"]
    assert tessera("pack", *sources, "--dataset-split", "train") == b"15496 995\n" * 2


def test_compare_takes_a_split(make):
    folder = make({"train.jsonl": '{"input_ids": [13]}\n' * 2, "test.jsonl": IDS})
    inputs = ["--predictions", folder / "test.jsonl", "--targets", folder, "--dataset-split", "test"]
    assert json.loads(tessera("compare", *inputs, "--json"))["exact_match"] == 100
