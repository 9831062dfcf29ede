"""The modules' own self-tests, and the manual's console examples."""

import contextlib

import slicer

from Testing.Application.driving import CHECKOUT, ApplicationTest, console_examples, settle
from Testing.Application.run import MODULES


class SelfTests(ApplicationTest):
    def test_each_module_passes_its_self_test(self):
        for module in MODULES:
            with self.subTest(module):
                slicer.selfTests[module](msec=1)


class Manual(ApplicationTest):
    def test_the_console_examples_of_every_page_run(self):
        pages = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
        examples = {page: blocks for page in pages if (blocks := console_examples(page))}
        self.assertTrue(examples)
        for page, blocks in examples.items():
            with self.subTest(page.name), contextlib.chdir(self.folder):
                slicer.mrmlScene.Clear(0)
                names = {"slicer": slicer}
                for block in blocks:
                    exec(compile(block, page.name, "exec"), names)
                    settle()
