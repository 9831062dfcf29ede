"""InstallImagePose.py, with a real Extensions Manager whose settings and files are in a temporary folder."""

import runpy
import shutil
from pathlib import Path
from unittest import mock

import qt
import slicer
from ExtensionWizardLib import ModuleInfo

from Resources.Packaging.archive import MODULES, VERSION, shipped_files
from Testing.Application.driving import CHECKOUT, ApplicationTest

installer = runpy.run_path(str(CHECKOUT / "InstallImagePose.py"))


class Installer(ApplicationTest):
    def setUp(self):
        super().setUp()
        self.extensions = self.folder / "Extensions"
        self.extensions.mkdir()
        self.settings = qt.QSettings(str(self.folder / "Slicer.ini"), qt.QSettings.IniFormat)
        self.settings.setValue("Extensions/InstallPath", self.extensions.as_posix())
        self.settings.sync()

    def manager(self, system=slicer.app.os):
        manager = installer["extensionsManager"]()
        manager.extensionsSettingsFilePath = self.settings.fileName()
        manager.slicerOs = system
        return manager

    def installed_files(self):
        """What is in the one folder that Slicer will search for modules."""
        self.settings.sync()
        paths = self.settings.value("Modules/AdditionalPaths")
        (path,) = [paths] if isinstance(paths, str) else paths
        home = Path(slicer.app.toSlicerHomeAbsolutePath(path))
        files = filter(Path.is_file, home.rglob("*"))
        return {file.relative_to(home).as_posix(): file.read_bytes() for file in files}

    def test_slicer_offers_the_installer_alone_for_a_dropped_file_or_folder(self):
        for dropped in (CHECKOUT / "InstallImagePose.py", CHECKOUT):
            found = ModuleInfo.findModules(str(dropped), depth=1)
            self.assertEqual([module.key for module in found], ["InstallImagePose"])

    def test_slicer_loads_it_as_a_module_without_complaint(self):
        factory = slicer.app.moduleManager().factoryManager()
        factory.registerModule(qt.QFileInfo(shutil.copy(CHECKOUT / "InstallImagePose.py", self.folder)))
        with mock.patch.object(qt, "QTimer") as timer:  # or it would install into this Slicer
            self.assertTrue(factory.loadModules(["InstallImagePose"]))
        timer.singleShot.assert_called_once()

    def test_every_file_is_installed_with_the_layout_of_each_system(self):
        expected = {name: path.read_bytes() for name, path in shipped_files().items()}
        for system in ("win", "macosx", "linux"):
            with self.subTest(system):
                shutil.rmtree(self.extensions)
                self.extensions.mkdir()
                self.assertEqual(installer["install"](CHECKOUT, self.manager(system)), VERSION)
                self.assertTrue(self.installed_files() == expected)

    def test_a_new_download_replaces_the_old_one_whole_even_if_that_is_disabled(self):
        old = self.folder / "ancienne copie"
        for name in ("ImagePoseLib", "Resources", *MODULES):
            shutil.copytree(CHECKOUT / name, old / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("CMakeLists.txt", "ImagePose.json", "LICENSE.txt"):
            shutil.copy(CHECKOUT / name, old)
        (old / "ImagePoseLib/__init__.py").write_text('__version__ = "0.0.1"\n')
        (old / "ImagePoseLib/obsolete.py").touch()
        (old / MODULES[0] / f"._{MODULES[0]}.py").touch()  # as macOS leaves them on a memory stick
        manager = self.manager()
        self.assertEqual(installer["install"](old, manager), "0.0.1")
        self.assertEqual(set(self.installed_files()), {*shipped_files(), "ImagePoseLib/obsolete.py"})
        manager.setExtensionEnabled("ImagePose", False)

        manager = self.manager()
        installer["install"](CHECKOUT, manager)
        self.assertEqual(set(self.installed_files()), set(shipped_files()))
        self.assertEqual(manager.extensionMetadata("ImagePose")["revision"], VERSION)

    def test_a_broken_download_is_explained_and_keeps_what_was_installed(self):
        installer["install"](CHECKOUT, self.manager())
        with self.assertRaisesRegex(RuntimeError, "Unzip the whole download"):
            installer["install"](self.folder, self.manager())
        self.assertEqual(set(self.installed_files()), set(shipped_files()))

    def test_a_slicer_that_cannot_be_written_to_is_explained(self):
        self.extensions.rmdir()
        with self.assertRaisesRegex(RuntimeError, "cannot write to its own folder"):
            installer["install"](CHECKOUT, self.manager())

    def test_an_old_slicer_is_refused(self):
        with (
            mock.patch.dict(installer["install"].__globals__, OLDEST_SLICER=(99, 1)),
            self.assertRaisesRegex(RuntimeError, "needs Slicer 99.1 or newer"),
        ):
            installer["install"](CHECKOUT, self.manager())

    def test_the_settings_that_dropping_changes_are_restored(self):
        settings, key = slicer.app.revisionUserSettings(), "Modules/AdditionalPaths"
        self.addCleanup(settings.remove, key)
        settings.setValue(key, ["another/module", self.folder.as_posix()])
        qt.QSettings().setValue("Developer/DeveloperMode", "true")
        installer["restoreSettings"](self.folder)
        self.assertEqual(list(settings.value(key)), ["another/module"])
        self.assertFalse(slicer.util.toBool(qt.QSettings().value("Developer/DeveloperMode")))
