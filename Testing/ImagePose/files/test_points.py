import json

import numpy as np
import pytest

from ImagePoseLib import InputError
from ImagePoseLib.files.points import read_point_pairs, read_points
from ImagePoseLib.files.tables import write_table

RAS = [[1.5, -20.25, 1030], [-4, 5.125, 6]]


def saved(folder, text, name="targets.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        "label,r,a,s\nLäsion,1.5,-20.25,1030\ntip,-4,5.125,6\n",
        "\ufeffLabel;R;A;S\r\nLäsion;1,5;-20,25;1030\r\ntip;-4;5,125;6\r\n;;;\r\n",
        'Targets, visit 2,,\n\nname,R (mm),A [mm],s_mm\nLäsion,"1,5","-20,25","1.030,0"\n\ntip,-4,"5,125",6',
        "sep=;\nlabel;l;p;s;note\nLäsion;-1.5;20.25;1,030.00;deep\ntip;4;-5.125;6;\n",
        "s\tlabel\ta\tr\r1.03E+03\tLäsion\t\N{MINUS SIGN}20.25\t+1.5\r6 mm\ttip\t5.125\t-4\r",
        "label  r    a      s\nLäsion 1.5  -20.25 1030\n# the needle\ntip    -4   5.125  6\n",
        "label,r (cm),a (cm),s (cm)\nLäsion,0.15,-2.025,103\ntip,-0.4,0.5125,0.6\n",
    ],
)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, text):
    points = read_points(saved(tmp_path, text))
    np.testing.assert_allclose(points.ras, RAS)
    assert points.labels == ("Läsion", "tip")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,z\n1,2,3\n", "may be RAS"),
        ("1,2,3\n4,5,6\n", "No row of column names"),
        ("r,a,s\n", "0 points"),
        ("r,a,s\n1,5,2,5,3,5\n", "Line 2 has more cells"),
        ("r,a,s,note,more\n1,2\n", "Line 2: column s is empty"),
        ("r,a,s\n\n1,nan,3\n", "Line 3: column a holds 'nan'"),
        ("r;a;s\n1,5;2;1.030\n", "1.030 in column s may hold a thousands separator"),
        ("label,r,a,s\na,1,2,3\nTotal,1,2,3\n", "Line 3 sums up"),
        ("r,a,s,r\n1,2,3,4\n", "more than one column named r"),
        ("r (px),a (px),s (px)\n1,2,3\n", "'px'"),
        ("r,a,s\n1,2,3456789\n", "decimal mark"),
        ("r,a,s\n1,2,3\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"targets.csv: .*{cause}"):
        read_points(saved(tmp_path, text))


def test_the_stated_coordinates_apply_to_x_y_z_alone(tmp_path):
    assert read_points(saved(tmp_path, "x,y,z\n1,2,3"), "lps").ras.tolist() == [[-1, -2, 3]]
    assert read_points(saved(tmp_path, "r,a,s\n1,2,3"), "lps").ras.tolist() == [[1, 2, 3]]


def test_pairs_come_from_one_table(tmp_path):
    text = "Name;Fixed R;Fixed A;Fixed S;moving-l;moving-p;moving-s\nnasion;1;2;3,5;4;5;6\n"
    fixed, moving = read_point_pairs(saved(tmp_path, text))
    assert (fixed.labels, fixed.ras.tolist(), moving.ras.tolist()) == (
        ("nasion",),
        [[1, 2, 3.5]],
        [[-4, -5, 6]],
    )


@pytest.mark.parametrize("system", ["RAS", "LPS"])
@pytest.mark.parametrize("suffix", ["mrk.json", "fcsv"])
def test_markups_that_slicer_saves_are_read_without_their_unplaced_points(tmp_path, system, suffix):
    slicer = pytest.importorskip("slicer")
    scene, node = slicer.vtkMRMLScene(), slicer.vtkMRMLMarkupsFiducialNode()
    scene.AddNode(node)
    for position, label in zip([*RAS, (0, 0, 0)], ['a, "b"', "Läsion", "unplaced"], strict=True):
        node.AddControlPoint(position, label)
    node.UnsetNthControlPointPosition(2)
    kind = "vtkMRMLMarkupsFiducialStorageNode" if suffix == "fcsv" else "vtkMRMLMarkupsJsonStorageNode"
    storage = scene.AddNode(getattr(slicer, kind)())
    storage.SetCoordinateSystem(getattr(storage, f"CoordinateSystem{system}"))
    storage.SetFileName(str(tmp_path / f"points.{suffix}"))
    assert storage.WriteData(node)
    assert system in (tmp_path / f"points.{suffix}").read_text(encoding="utf-8")
    points = read_points(tmp_path / f"points.{suffix}")
    np.testing.assert_allclose(points.ras, RAS)
    assert points.labels == ('a, "b"', "Läsion")


def test_other_json_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a Slicer markups file"):
        read_points(saved(tmp_path, json.dumps({"points": RAS}), "points.json"))


def test_written_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    write_table(tmp_path / "t.csv", ["label", "value"], [["=1+1", np.float64(-2.5)], ["-x", np.nan]])
    assert (tmp_path / "t.csv").read_text() == "label,value\n'=1+1,-2.5\n'-x,\n"
