"""Live mode at 30 frames a second, with 640 x 480 frames that another process sends on loopback.

python -m Testing.Application.run --script Testing/Benchmarks/ultrasound_live.py

It needs SlicerOpenIGTLink and pyigtl in Slicer. A stall is the longest time for which the event loop did not
turn. The backlog is the most frames that waited to be tracked.
Drawing costs far more without a graphics card.
"""

import shutil
import subprocess
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import slicer

from FreehandSpeckleTrackingLib import calibrate, scene
from FreehandSpeckleTrackingLib.simulation import Probe, Tissue, freehand_path, simulate, stage_path
from Testing.Application.driving import StallMeter, click, open_panel, settle, wait_until
from Testing.Application.ultrasound_case import MODULE, rest
from Testing.Benchmarks.panel_timing import timed

FRAMES = 150
SCANNER = """
import socket, sys, time, numpy, pyigtl
frames, size = numpy.load(sys.argv[1]), numpy.diag([float(sys.argv[2])] * 2 + [1, 1])
# Packed beforehand, as pyigtl takes longer over a checksum than a frame lasts.
pack = lambda frame: pyigtl.ImageMessage(frame[None], size, "ras", device_name="Image").pack()
first, messages = pack(0 * frames[0]), list(map(pack, frames))
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
client = server.accept()[0]
input()
client.sendall(first)
input()
start = time.perf_counter()
for number, message in enumerate(messages):
    time.sleep(max(start + number / 30 - time.perf_counter(), 0))
    client.sendall(message)
time.sleep(0.3)
"""


def measure(name, drawing, file, spacing, calibration):
    slicer.mrmlScene.Clear(0)
    command = [shutil.which("PythonSlicer"), "-c", SCANNER, file, str(spacing)]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as scanner,
        drawing,
    ):
        connector = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLIGTLConnectorNode")
        connector.SetTypeClient("127.0.0.1", int(scanner.stdout.readline()))
        connector.Start()
        wait_until(lambda: connector.GetState() == connector.StateConnected, 20)
        print(file=scanner.stdin, flush=True)
        wait_until(lambda: slicer.mrmlScene.GetFirstNodeByName("Image"), 20)
        parameters, backlog = panel.parameters, [0]
        parameters.liveSource, parameters.liveDirection = slicer.mrmlScene.GetFirstNodeByName("Image"), 1
        parameters.calibration = scene.add_calibration(slicer.mrmlScene, calibration, "Probe")
        rest(panel)
        click(panel.ui.liveStartButton)
        session = panel.live.session
        settle(1)

        def sent():
            status = session.poll()
            backlog.append(status.frames - (status.motion.frames if status.motion else 0))
            return scanner.poll() is not None

        print(file=scanner.stdin, flush=True)
        before = np.array([time.thread_time(), time.process_time()])
        with StallMeter() as meter:
            wait_until(sent)
        status = session.poll()
        window, whole = 1000 * ([time.thread_time(), time.process_time()] - before) / status.frames
        connector.Stop()
        seconds = timed(lambda: (panel.live.stop(), rest(panel)))[0]
    counts = f"{FRAMES - status.frames} of {FRAMES} | {status.missed} | {max(backlog)}"
    print(
        f"| {name} | {counts} | {meter.longest:.2f} | {window:.0f}, {whole:.0f} | {seconds:.1f} |", flush=True
    )


if __name__ == "__main__":
    panel, probe = open_panel(MODULE).ready(), Probe(shape=(480, 640))
    text = calibrate(simulate(probe, Tissue(), stage_path(60, 0.1), seed=1), step=0.1).to_json()
    sweep = simulate(probe, Tissue(), freehand_path(FRAMES, 0.15, probe=probe), seed=2)
    cost = "CPU ms a frame: window, all | Stop to result (s)"
    print(f"| Views | Frames lost | Reported as missed | Backlog | Longest stall (s) | {cost} |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := str(Path(folder) / "frames.npy"), sweep.frames)
        for name, drawing in (("Not drawn", slicer.util.RenderBlocker()), ("Drawn", nullcontext())):
            measure(name, drawing, path, sweep.spacing[0], text)
