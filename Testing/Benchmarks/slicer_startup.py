"""What the modules add to Slicer's start, and how long each panel takes to open for the first time.

python -m Testing.Application.run --bare --script Testing/Benchmarks/slicer_startup.py
"""

import time
from sys import modules as imported  # loading a module deletes the name `sys` from __main__

import qt
import slicer

from Testing.Application.driving import CHECKOUT, settle
from Testing.Application.run import MODULES


def load(name):
    factory = slicer.app.moduleManager().factoryManager()
    factory.registerModule(qt.QFileInfo(str(CHECKOUT / name / f"{name}.py")))
    assert factory.loadModules([name])
    getattr(slicer.modules, f"{name}Instance").registerSamples()


def seconds(function, *arguments):
    settle(0.2)
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


if __name__ == "__main__":
    loading = {name: seconds(load, name) for name in MODULES}
    numerics = [name for name in ("SimpleITK", "scipy.ndimage", "scipy.spatial") if name in imported]
    opening = {name: seconds(slicer.util.selectModule, name) for name in (*MODULES, "Markups")}
    print("| Module | Added to the start (s) | First opening (s) |\n|---|---|---|")
    for name in MODULES:
        print(f"| {name} | {loading[name]:.3f} | {opening[name]:.2f} |")
    print(f"| Slicer's own Markups, for scale | | {opening['Markups']:.2f} |")
    print("\nNumerical libraries loaded at the start:", ", ".join(numerics) or "none")
