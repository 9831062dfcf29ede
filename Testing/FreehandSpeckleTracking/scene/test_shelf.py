import pytest

from FreehandSpeckleTrackingLib.scene import CalibrationShelf, add_calibration, calibration_from_node
from ImagePoseLib import InputError


@pytest.mark.parametrize("name", ["L14-5 4.5 cm", "../up", "aux", "Schilddrüse 50%", "a/b\\c:*?", "v1.json"])
def test_a_calibration_is_kept_inside_the_folder_under_any_name(tmp_path, probe, name):
    CalibrationShelf(tmp_path / "kept").keep(name, probe.to_json())
    shelf = CalibrationShelf(tmp_path / "kept")
    assert shelf.names() == [name]
    assert shelf.holds(name, shelf.load(name).to_json())
    assert [file.parent.name for file in tmp_path.rglob("*.json")] == ["kept"]
    shelf.remove(name)
    assert shelf.names() == []


def test_nothing_is_replaced_unasked_and_bad_names_are_refused(tmp_path, probe):
    shelf = CalibrationShelf(tmp_path)
    shelf.keep("Probe", probe.to_json())
    for name, message in [("Probe", "kept already"), (" ", "short name"), ("x" * 300, "short name")]:
        with pytest.raises(InputError, match=message):
            shelf.keep(name, "{}")
    assert shelf.holds("Probe", probe.to_json())
    with pytest.raises(InputError, match="No calibration is kept"):
        shelf.load("Other")


def test_a_calibration_is_in_the_scene_once_and_an_edited_one_is_refused(scene, calibration, probe):
    assert add_calibration(scene, probe.to_json(), "Probe") is calibration
    calibration.SetText(calibration.GetText().replace("0.1", "0.2"))
    with pytest.raises(InputError, match="edited or damaged"):
        calibration_from_node(calibration)
