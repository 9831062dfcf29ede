"""Validate: the Monte-Carlo study, its plots and its table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from MIRegistrationCovarianceLib import scene
from MIRegistrationCovarianceLib.gui import layouts
from MIRegistrationCovarianceLib.result import Registration
from MIRegistrationCovarianceLib.validation.result import Study


class StudySection:
    def __init__(self, panel: Any) -> None:
        self._panel, self._ui = panel, panel.ui
        self.bar = panel.actionBar(self._ui.validateButton, self._ui.validateBar, self._validate)
        self._ui.studyShowButton.connect("clicked()", self._show)
        self._ui.studyGroupBox.connect("activated(int)", lambda _index: self._show())

    def refresh(self, result: Registration | None) -> None:
        self.bar.block(self._panel.busyReason() or (None if result else _("Register the volumes first.")))
        study = scene.stored_study(self._panel.parameters.outputTransform) if result else None
        self._ui.studyResult.visible = study is not None
        self._ui.studyResult.enabled = self._panel.job is None
        if study is not None:
            self._ui.studyLabel.text = _summary(study)
            self._ui.studyGroupBox.view().setRowHidden(2, "scaling" not in study.groups)

    def showSteps(self) -> Iterator[None]:
        """One chart a step, so that the window stays live."""
        parameters = self._panel.parameters
        study = scene.stored_study(parameters.outputTransform)
        if parameters.studyGroup not in study.groups:
            parameters.studyGroup = "translation"
        self._panel.fusion.stopMoving()
        yield from layouts.openStudyLayout()
        drawn = scene.draw_study(parameters.outputTransform, study, parameters.studyGroup)
        for tag in layouts.STUDY_PLOT_VIEWS:
            yield
            slicer.mrmlScene.GetSingletonNode(tag, "vtkMRMLPlotViewNode").SetPlotChartNodeID(
                next(drawn).GetID()
            )
        tableView = slicer.mrmlScene.GetSingletonNode(layouts.STUDY_TABLE_VIEW, "vtkMRMLTableViewNode")
        tableView.SetTableNodeID(next(drawn).GetID())

    def _show(self) -> None:
        self._panel.run(self.bar, lambda _progress: None, lambda _nothing: self.showSteps())

    def _validate(self) -> None:
        parameters = self._panel.parameters
        settings = {name: parameters.getValue(name) for name in ("levels", "trials", "largest_noise", "seed")}
        job = scene.StudyJob(parameters.outputTransform, **settings)

        def finish(study: Study) -> Iterator[None]:
            job.store(study)
            yield from self.showSteps()

        inputs = [parameters.outputTransform, *scene.inputs_of(parameters.outputTransform).nodes.values()]
        self._panel.run(self.bar, job.compute, finish, inputs)


def _summary(study: Study) -> str:
    levels = study.added_noise_dominates
    if not levels.any():
        return _("The scans' own noise hides the added noise. Raise the largest noise and validate again.")
    return _(
        "Where the added noise outweighs the scans' own, the predicted repeatability was {noise:.2f} times "
        "the measured scatter, and the bound {bound:.2f} times (medians; 1 is exact). "
        "This tests repeatability, not accuracy."
    ).format(**{kind: np.median(study.ratios(kind)[levels]) for kind in ("noise", "bound")})
