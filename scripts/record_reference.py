"""Record the digests for `surefoot selfcheck`. Run it after any change that is meant to alter bits.

A reference model is written only if its file is missing, since its exact tables are the reference.
"""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))

import deformable_scenes
import machines
import robots
import shapes
import surefoot as sf
from surefoot.diagnosis.selfcheck import REFERENCE, check

MODELS = {
    "quadruped": robots.quadruped,
    "menagerie": robots.menagerie,
    "pile": shapes.dropped_pile,
    "tangle": lambda: robots.quadruped(self_collision=True),
    "beads": shapes.beads,
    "machine": machines.machine,
    "soft": deformable_scenes.everything,
    "cartpole": lambda: sf.load("cartpole"),
}

for name, make in MODELS.items():
    if not (REFERENCE / f"{name}.npz").exists():
        make().save(REFERENCE / f"{name}.npz")
digests = {result.scene: result.found for result in check()}
(REFERENCE / "digests.json").write_text(json.dumps(digests, indent=2) + "\n")
print(f"recorded {len(digests)} digests")
