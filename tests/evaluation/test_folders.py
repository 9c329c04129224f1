"""Folders as data tools write them."""

from pathlib import Path

import pandas as pd
import pytest

from tests.evaluation.running import REGRESSION, run


def folder(files, flags=""):
    for name, content in files.items():
        path = Path("logs", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return run(f"eval logs {REGRESSION} {flags} --format json")


PARQUET = pd.DataFrame({"y": [1], "p": [3]}).to_parquet()


def test_a_partition_is_a_column_unless_the_file_has_its_own():
    files = {
        "site=a%2Fb/day=2024-03-01/0.parquet": PARQUET,
        "site=c/day=2024-03-02/0.jsonl": '{"y": 1, "p": 2}\n',
        "site=__HIVE_DEFAULT_PARTITION__/day=2024-03-02/0.csv": "y,p\n1,1\n",
        "site=x/day=2024-03-02/0.csv": "y,p,site\n1,5,own\n",
    }
    figures = folder(files, "--by site --time day --window 1d").figures
    maes = {name: group["mae"] for name, group in figures["groups"].items()}
    assert maes == {"a/b": 2, "c": 1, "(none)": 0, "own": 4}
    assert [window["n"] for window in figures["windows"]] == [1, 3]


def test_empty_parts_and_side_files_are_passed_over():
    ran = folder(
        {
            "part-0.csv": "",
            "part-1.csv": "y,p\n1,2\n",
            "part-2.csv": "y,p\n",
            "metrics.csv": "epoch,loss\n1,0.3\n",
            "metadata.json": '{\n  "seed": 7\n}',
            "plot.png": b"\x89PNG\r\n\x1a\n\xff",
            "README.md": "# Notes\n",
        }
    )
    assert ran.figures["n"] == 1
    assert ran.err.startswith("Passed over 4 files with none of the columns")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"part-2.csv": "1,2\n3,4\n"}, "part-2.csv: it has no header"),
        ({"part-2.csv": "truth,guess\n1,2\n"}, "part-2.csv: there is no column"),
        ({"more.csv": "y,guess\n1,2\n"}, "more.csv: there is no column 'p'"),
        ({"more.csv": b"y,p,city\n1,2,Z\xfcrich\n"}, "pass its --encoding"),
        ({"part-1.csv": "a,b\n1,2\n"}, "there is no column"),
        ({"part-1.csv": ""}, "it is empty"),
    ],
)
def test_a_part_of_the_data_is_never_passed_over(other, message):
    assert message in folder({"part-1.csv": "y,p\n1,2\n"} | other).error


@pytest.mark.parametrize(
    ("marker", "kind"),
    [
        ("_delta_log/00.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_that_keeps_its_deleted_rows_is_refused_by_name(marker, kind):
    files = {f"t/{marker}": "{}", "t/data/0.parquet": PARQUET, "t/data/1.parquet": PARQUET}
    assert kind in folder(files).error
    for given in ("logs/t", "logs/t/data", "logs/t/data/0.parquet logs/t/data/1.parquet"):
        assert kind in run(f"eval {given} {REGRESSION}").error
    assert run(f"eval logs/t/data/0.parquet {REGRESSION}").status == 0


def test_labels_may_lie_among_the_predictions_and_later_files_correct_earlier_ones():
    files = {"p.csv": "id,p\na,5\n", "y/day9.csv": "id,y\na,1\n", "y/day10.csv": "id,y\na,5\n"}
    assert folder(files, "--id id --labels logs/y").figures["mae"] == 0
