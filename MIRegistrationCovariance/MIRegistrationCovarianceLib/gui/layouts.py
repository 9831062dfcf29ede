"""The layout of the Monte-Carlo study: five plots and a table."""

from ImagePoseLib.gui.layouts import Layout, View

STUDY_PLOTS = [View("vtkMRMLPlotViewNode", f"RegistrationStudy{number}", "P") for number in range(1, 6)]
STUDY_TABLE = View("vtkMRMLTableViewNode", "RegistrationStudyTable", "T")
STUDY_LAYOUT = Layout(7320, [STUDY_PLOTS[:3], [*STUDY_PLOTS[3:], STUDY_TABLE]])
