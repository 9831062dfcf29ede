import contextlib
import csv
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from Testing.commands import LOOPBACK, assert_refused, environment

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
    rows = ["Müller crash,", "Müller gone,", "Müller words,", "Müller 2,big", "Müller 20,", "Müller 3,１．０"]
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


def test_a_column_in_another_unit_of_length_is_not_taken_for_mm(cohort):
    assert batch(cohort, "number,scale (µm)\nMüller 2,500\n").returncode == 4
    assert summary(cohort, "message") == [("Column scale must be in mm.",)]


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


def test_resuming_reruns_a_row_whose_output_is_gone_and_keeps_the_notes_of_the_rest(cohort):
    table = "name,number\nkept,Müller 3\ndeleted,Müller 2\n"
    batch(cohort, table, "--negate", "--scale", "-1")
    (cohort.parent / "out" / "kept" / "process").write_text("first run")
    (cohort.parent / "out" / "deleted" / "process").unlink()
    assert batch(cohort, table, "--negate", "--scale", "-1", "--resume").returncode == 0
    assert (cohort.parent / "out" / "kept" / "process").read_text() == "first run"
    assert (cohort.parent / "out" / "deleted" / "process").exists()
    assert summary(cohort, "square", "notes") == [("9.0", "Odd."), ("4.0", "")]


@pytest.mark.parametrize("failing", ["Müller gone,", "Müller 2,big"], ids=["job", "cell"])
def test_a_row_that_now_fails_has_no_result_and_loses_no_file(cohort, failing):
    row = cohort.parent / "out" / "row-001"
    batch(cohort, "number,scale\nMüller 2,\n")
    (row / "notes.txt").write_text("mine")
    assert batch(cohort, f"number,scale\n{failing}\n", "--overwrite").returncode == 4
    assert sorted(os.listdir(row)) == ["notes.txt", "process.superseded"]
    assert batch(cohort, "number,scale\nMüller 2,\n", "--resume").returncode == 0
    assert sorted(os.listdir(row)) == [".finished.json", "notes.txt", "process"]


@pytest.mark.parametrize("scale", ["1", "big"], ids=["sound row", "row that cannot run"])
def test_no_row_may_replace_another_rows_input(cohort, scale):
    (cohort.parent / "out" / "a").mkdir(parents=True)
    shutil.copy(cohort / "Müller 3", cohort.parent / "out" / "a" / "process")
    finished = batch(cohort, f"name,number,scale\na,Müller 2,1\nb,../out/a/process,{scale}\n", "--overwrite")
    assert_refused(finished, "is an input and would be replaced by the output of a")
    assert (cohort.parent / "out" / "a" / "process").read_text() == "3"


def test_row_names_keep_their_vowel_signs_and_suit_every_system(cohort):
    names = ["कमला", "कमली", "e\N{COMBINING ACUTE ACCENT}", "NUL"]
    assert batch(cohort, "\n".join(["name,number", *(f"{name},Müller 2" for name in names)])).returncode == 0
    assert summary(cohort, "name") == [("कमला",), ("कमली",), ("é",), ("NUL_",)]


def test_a_second_batch_is_refused_until_the_first_is_killed_with_its_worker(cohort):
    psutil = pytest.importorskip("psutil")
    (cohort / "table.csv").write_text("number\nMüller wait\n", encoding="utf-8")
    with subprocess.Popen([*START, *BATCH], cwd=cohort.parent, env=environment()) as first:
        try:
            started = ""
            while first.poll() is None and not started:
                time.sleep(0.05)
                started = "".join(
                    path.read_text() for path in cohort.parent.glob("out/.unfinished-*/process")
                )
            worker = psutil.Process(int(started))
            assert_refused(batch(cohort, "number\nMüller 2\n", "--overwrite"), "Another run is writing")
        finally:
            first.kill()
    with contextlib.suppress(psutil.NoSuchProcess):
        for _ in range(400):
            if worker.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)
        assert worker.status() == psutil.STATUS_ZOMBIE
    assert batch(cohort, "number\nMüller 2\n").returncode == 0
    assert sorted(os.listdir(cohort.parent / "out")) == ["row-001", "summary.csv"]


def test_losing_the_scheduler_gives_a_summary_and_no_traceback(cohort):
    distributed = pytest.importorskip("distributed")
    (cohort / "table.csv").write_text("number\nMüller 2\nMüller 3\n", encoding="utf-8")
    with distributed.LocalCluster(n_workers=0, processes=False, **LOOPBACK) as cluster:
        line = [*START, *BATCH, "--scheduler", cluster.scheduler_address]
        process = subprocess.Popen(
            line, cwd=cohort.parent, env=environment(), stderr=subprocess.PIPE, text=True
        )
        while process.poll() is None and len(cluster.scheduler.tasks) < 3:
            time.sleep(0.05)
    assert (process.communicate(timeout=90)[1], process.returncode) == ("", 4)
    lost = "failed", "The connection to the Dask scheduler was lost. Run again with --resume."
    assert summary(cohort, "status", "message") == [lost, lost]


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
