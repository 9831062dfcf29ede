"""Validate: the Monte-Carlo study, its plots and its table."""

from collections.abc import Iterator

import qt
from slicer.i18n import tr as _

from ImagePoseLib.gui.parameters import settingsFrom
from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui import layouts
from MIRegistrationCovarianceLib.gui.sections.fusion import FusionSection
from MIRegistrationCovarianceLib.gui.state import RegistrationHost, RegistrationSection, State
from MIRegistrationCovarianceLib.validation.result import Study
from MIRegistrationCovarianceLib.validation.settings import StudySettings


class StudySection(RegistrationSection):
    def __init__(self, panel: RegistrationHost, fusion: FusionSection) -> None:
        super().__init__(panel)
        self._fusion = fusion
        self.bar = panel.actionBar(self.ui.validateButton, self.ui.validateBar, self._validate)
        # A long conclusion would otherwise widen the panel at the plots' cost.
        self.ui.studyLabel.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)
        self.ui.studyShowButton.connect("clicked()", self._show)
        self.ui.studyGroupBox.connect("activated(int)", lambda _index: self._show())

    def refresh(self, state: State) -> None:
        self.bar.block(
            self.panel.busyReason() or (None if state.result else _("Register the volumes first."))
        )
        study = scene.stored_study(state.transform) if state.result else None
        self.ui.studyResult.visible = study is not None
        self.ui.studyResult.enabled = not self.panel.busyReason()
        if study is not None:
            self.ui.studyLabel.text = study.conclusion
            self.ui.studyGroupBox.view().setRowHidden(2, "scaling" not in study.groups)

    def showSteps(self) -> Iterator[None]:
        """One chart a step, so that the window stays live."""
        parameters = self.panel.parameters
        study = scene.stored_study(parameters.outputTransform)
        if parameters.studyGroup not in study.groups:
            parameters.studyGroup = "translation"
        self._fusion.stopMoving()
        yield from layouts.STUDY_LAYOUT.makingViews()
        layouts.STUDY_LAYOUT.show()
        plots = iter(layouts.STUDY_PLOTS)
        for node in scene.draw_study(parameters.outputTransform, study, parameters.studyGroup):
            if node.IsA("vtkMRMLTableNode"):
                layouts.STUDY_TABLE.node.SetTableNodeID(node.GetID())
            else:
                next(plots).node.SetPlotChartNodeID(node.GetID())
            yield
        for unused in plots:
            unused.node.SetPlotChartNodeID(None)

    def _show(self) -> None:
        self.panel.run(self.bar, lambda _progress: None, lambda _nothing: self.showSteps())

    def _validate(self) -> None:
        parameters = self.panel.parameters
        settings = settingsFrom(parameters, StudySettings)
        del settings["dof"]  # the job takes the result's own
        job = scene.StudyJob(parameters.outputTransform, StudySettings(**settings))

        def finish(study: Study) -> Iterator[None]:
            job.store(study)
            yield from self.showSteps()

        inputs = [parameters.outputTransform, *scene.inputs_of(parameters.outputTransform).nodes.values()]
        self.panel.run(self.bar, job.compute, finish, inputs)
