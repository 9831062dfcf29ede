import csv
import os
import signal
import subprocess
import sys
import time

import pytest

from Testing.commands import assert_refused, environment

START = [sys.executable, "-c", "from Testing.ImagePose.cli.squares import main; main()"]
BATCH = ["batch", "étude 1/table.csv", "-o", "out"]


@pytest.fixture
def cohort(tmp_path):
    folder = tmp_path / "étude 1"
    folder.mkdir()
    for name in ("2", "3", "20", "words", "crash", "wait"):
        (folder / f"Müller {name}").write_text(name)
    return folder


def batch(cohort, table, *options):
    (cohort / "table.csv").write_bytes(table.encode())
    command = [*START, *BATCH, *options]
    return subprocess.run(
        command, cwd=cohort.parent, env=environment(), capture_output=True, text=True, timeout=120
    )


def summary(cohort, *columns):
    with open(cohort.parent / "out" / "summary.csv", encoding="utf-8-sig") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


def test_a_spreadsheets_table_sets_options_row_by_row(cohort):
    table = "\ufeffVisit 2\r\nName;Number;Scale;Negate;Age\r\nA/1;Müller 2;1,5;Yes;6\r\n;Müller 3;;;61\r\n;;"
    finished = batch(cohort, table, "--scale", "10")
    assert finished.returncode == 0, finished.stderr
    assert "ignored: age" in finished.stderr
    assert summary(cohort, "name", "line", "square") == [("A_1", "3", "-6.0"), ("row-002", "4", "90.0")]


def test_bad_rows_do_not_stop_the_rest_and_the_summary_names_no_file(cohort):
    rows = ["Müller crash,", "Müller gone,", "Müller words,", "Müller 2,big", "Müller 20,", "Müller 3,"]
    finished = batch(cohort, "\n".join(["number,scale", *rows]), "--workers", "2")
    assert finished.returncode == 4
    assert summary(cohort, "status", "message") == [
        ("failed", "The worker stopped abruptly; it may have run out of memory."),
        ("failed", "<number>: There is no such file."),
        ("failed", "ValueError: could not convert string to float: 'words'"),
        ("failed", "Line 5: column scale holds 'big', not a number."),
        ("unreliable", "'=Too large."),
        ("reliable", ""),
    ]
    assert sorted(os.listdir(cohort.parent / "out")) == ["row-005", "row-006", "summary.csv"]


def test_resuming_reruns_only_rows_whose_options_or_files_changed(cohort):
    table = "name,number,scale\nsame,Müller 2,1\noption,Müller 2,{}\nfile,Müller 3,1\n"
    assert batch(cohort, table.format(1)).returncode == 0
    for path in cohort.parent.glob("out/*/process"):
        path.write_text("first run")
    (cohort / "Müller 3").write_text("30")
    assert_refused(batch(cohort, table.format(2)), "not empty")
    assert batch(cohort, table.format(2), "--resume").returncode == 3
    kept = [
        path.parent.name for path in cohort.parent.glob("out/*/process") if path.read_text() == "first run"
    ]
    assert kept == ["same"]
    assert summary(cohort, "square") == [("4.0",), ("8.0",), ("900.0",)]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("file\nMüller 2\n", "needs the columns number"),
        ("number\n", "no rows"),
        ("name,number\na,Müller 2\nA,Müller 3\n", "Lines 2 and 3 have the same name"),
        ("number,scales\nMüller 2,5\n", "Is scale meant?"),
    ],
)
def test_a_table_that_cannot_run_is_refused_and_nothing_is_written(cohort, table, cause):
    assert_refused(batch(cohort, table), cause)
    assert not (cohort.parent / "out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_finished_rows_and_clears_the_rest(cohort, stop):
    (cohort / "table.csv").write_text("number\nMüller 2\nMüller wait\nMüller wait\n", encoding="utf-8")
    with subprocess.Popen(
        [*START, *BATCH, "--workers", "1"],
        cwd=cohort.parent,
        env=environment(),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs inherit "ignore"
    ) as process:
        while process.poll() is None and not list(cohort.parent.glob("out/.unfinished-*/process")):
            time.sleep(0.05)
        process.send_signal(stop)
        assert process.communicate(timeout=30)[1] == "squares: interrupted.\n"
    assert process.returncode == 130
    assert os.listdir(cohort.parent / "out") == ["row-001"]
