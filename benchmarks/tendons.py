"""Time a step of a floating body with many wrapped tendons, beside MuJoCo's, on one core.

    python benchmarks/tendons.py

Each tendon has an actuator whose force falls with speed, as a muscle's does.
"""

import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np

import surefoot as sf

STEPS, WORLDS = 100, 16
GHOST = 'contype="0" conaffinity="0"'


def muscled_body(limbs: int, links: int, tendons: int) -> str:
    """MJCF. Each link has two hinges, and each tendon crosses one or two links' joints."""
    rng, sites, paths = np.random.default_rng(0), {}, []

    def site(limb: int, link: int, x: float, angle: float, radius: float) -> str:
        name, own = f"s{sum(map(len, sites.values()))}", sites.setdefault((limb, link), [])
        y, z = radius * np.cos(angle), radius * np.sin(angle)
        own.append(f'<site name="{name}" pos="{x} {y} {z}"/>')
        return name

    for k in range(tendons):
        limb, link, angle = k % limbs, k // limbs % links, rng.uniform(0, 2 * np.pi)
        stops = [f'<site site="{site(limb, link, x, angle, 0.03)}"/>' for x in (-0.15, -0.08)]
        for crossed in range(link, min(link + 1 + k % 2, links)):
            side = site(limb, crossed, 0, angle, 0.1)
            stops.append(f'<geom geom="g{limb}_{crossed}" sidesite="{side}"/>')
            stops.append(f'<site site="{site(limb, crossed + 1, -0.12, angle, 0.03)}"/>')
        paths.append(f'<spatial name="t{k}">{"".join(stops)}</spatial>')

    def chain(limb: int, link: int) -> str:
        """The frame of each link is at its far end."""
        own = f'<geom type="capsule" size="0.03" fromto="-0.2 0 0 0 0 0" {GHOST}/>'
        own += "".join(sites.get((limb, link), []))
        if link == links:
            return own
        hinges = "".join(
            f'<joint pos="-0.2 0 0" axis="{axis}" range="-40 40" damping="0.1" armature="0.01"/>'
            for axis in ("0 1 0", "0 0 1")
        )
        own += f'<geom name="g{limb}_{link}" size="0.035" mass="0" {GHOST}/>'
        return f'{own}<body pos="0.2 0 0">{hinges}{chain(limb, link + 1)}</body>'

    arms = "".join(
        f'<body euler="0 0 {360 * k / limbs}"><body pos="0.3 0 0">{chain(k, 0)}</body></body>'
        for k in range(limbs)
    )
    drives = "".join(
        f'<general tendon="t{k}" gaintype="affine" gainprm="-20 0 -200"/>' for k in range(tendons)
    )
    return f"""<mujoco><option integrator="implicitfast" gravity="0 0 0"/>
      <worldbody><body><freejoint/><geom size="0.1" {GHOST}/>{arms}</body></worldbody>
      <tendon>{"".join(paths)}</tendon><actuator>{drives}</actuator></mujoco>"""


def microseconds(run) -> float:
    """Of processor time for a step, in the best of three."""
    times = []
    for _ in range(4):
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return 1e6 * min(times[1:]) / STEPS


def main() -> None:
    print("| Tendons | Dofs | One world | Each of 16 | MuJoCo |\n| --- | --- | --- | --- | --- |")
    for limbs, links, tendons in ((2, 7, 80), (4, 5, 160), (5, 8, 300)):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "body.xml").write_text(muscled_body(limbs, links, tendons))
            model, twin = sf.load(path), mujoco.MjModel.from_xml_path(str(path))
        sim, data = sf.Simulator(model, threads=1), mujoco.MjData(twin)
        ctrl = np.random.default_rng(0).uniform(0, 1, (1, WORLDS, tendons))
        data.ctrl = ctrl[0, 0]
        one, each = (
            microseconds(lambda n=n, s=sim, u=ctrl: s.rollout(s.state(n), u[:, :n], STEPS)) / n
            for n in (1, WORLDS)
        )
        theirs = microseconds(lambda m=twin, d=data: mujoco.mj_step(m, d, STEPS))
        print(f"| {tendons} | {model.nv} | {one:.0f} | {each:.0f} | {theirs:.0f} |")


if __name__ == "__main__":
    main()
