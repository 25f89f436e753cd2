# %% [markdown]
# # Head detection in a notebook, without a site file
# Each `# %%` starts a cell in Jupyter (with Jupytext), VS Code and Spyder. The file also runs as a script.

# %% Simulate depth images. To use your data, set `frames` to the path of a directory or a recording.
from itertools import islice

import numpy as np

import calotte
from calotte.simulation.doorway import Doorway
from calotte.simulation.sensors import Sensor

sensor = Sensor.random(0, "structured light", (640, 480), view=58.6)
doorway = Doorway(sensor, calotte.Mount(height=2.8, tilt=60))
frames = np.array([frame.depth for frame in islice(doorway.shots(), 40)])

# %% Estimate the sensor's mount. `camera` selects a preset for the intrinsics.
calibration = calotte.calibrate(frames, camera="xtion")
print(calibration.mount)
calibration.plot()

# %% Detect heads. Without `mount`, `detect` estimates the floor plane itself.
detections = calotte.detect(frames, camera="xtion", mount=calibration.mount)
busiest_frame = max(detections, key=lambda frame: len(frame.heads))
for head in busiest_frame.heads:
    print(f"A head {head.center[2]:.2f} m above the floor, with a score of {head.score:.2f}")
detections.plot(busiest_frame.index)

# %% One row per head, in a form that pandas.DataFrame accepts.
print(detections.rows()[0])
