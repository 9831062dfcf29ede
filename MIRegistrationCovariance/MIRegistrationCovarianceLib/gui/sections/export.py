"""The report, and the transform for other tools."""

from pathlib import Path

import qt
from slicer.i18n import tr as _

from ImagePoseLib.files.dicom.spatial_registration import SHARED_FRAME, share_a_frame
from ImagePoseLib.gui import file_dialogs
from ImagePoseLib.scene import dicom_origin
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui.state import RegistrationHost, RegistrationSection, State

# In the order of the format box.
_NAMES = ("registration.dcm", "moving_to_fixed.tfm", "moving_to_fixed.mat", "moving_to_fixed.lta")


class ExportSection(RegistrationSection):
    def __init__(self, panel: RegistrationHost) -> None:
        super().__init__(panel)
        ui = self.ui
        self._report = ""
        self.reportBar = panel.actionBar(ui.reportButton, ui.exportBar, self._writeReport)
        self.bar = panel.actionBar(ui.exportButton, ui.exportBar, self._export)
        ui.viewReportButton.connect("clicked()", self._viewReport)

    def refresh(self, state: State) -> None:
        ui = self.ui
        ui.exportSection.visible = state.transform is not None
        ui.reportButton.enabled = ui.exportButton.enabled = (
            state.result is not None and not self.panel.busyReason()
        )
        ui.viewReportButton.visible = bool(self._report)

    def sceneClosing(self) -> None:
        self._report, self.ui.identifyCheckBox.checked = "", False

    def _writeReport(self) -> None:
        path = self._ask(_("Save the report"), "report.html")
        if not path:
            return
        transform = self.panel.parameters.outputTransform
        job = scene.ReportJob(transform, path, identify=self.ui.identifyCheckBox.checked)

        def finish(page: str) -> None:
            job.store(page)
            self._report = path
            self.reportBar.message.show("good", _("Wrote {name}").format(name=Path(path).name))

        self.panel.run(self.reportBar, job.compute, finish, [transform])

    def _viewReport(self) -> None:
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(self._report))

    def _export(self) -> None:
        path = self._ask(_("Export the transform"), _NAMES[self.ui.formatBox.currentIndex])
        if not path:
            return
        parameters = self.panel.parameters
        self.panel.logic.export(parameters.outputTransform, path)
        cautions = []
        if not scene.stored_registration(parameters.outputTransform).verdict.reliable:
            cautions.append(_("The alignment is unreliable."))
        volumes = parameters.fixedVolume, parameters.movingVolume
        if Path(path).suffix.lower() == ".dcm" and share_a_frame(*map(dicom_origin.series_headers, volumes)):
            cautions.append(SHARED_FRAME)
        self.bar.message.show(
            "warning" if cautions else "good", _("Wrote {name}").format(name=Path(path).name), cautions
        )

    def _ask(self, title: str, name: str) -> str:
        return file_dialogs.chooseFileToSave(self.panel.form, title, name, f"*{Path(name).suffix}")
