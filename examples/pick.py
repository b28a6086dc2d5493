"""An arm follows a mocap target, picks up a cube, and reads the force of each finger."""

import matplotlib.pyplot as plt
import numpy as np

import surefoot as sf

SCENE = """<mujoco><default><joint damping="1" armature=".01"/><geom rgba=".7 .7 .75 1"/></default>
<worldbody><geom type="plane" size="1 1 1"/><body name="target" mocap="true" pos=".3 0 .2"/>
 <body name="cube" pos=".4 .1 .02"><freejoint/>
  <geom type="box" size=".02 .02 .02" mass=".2" friction="1" rgba=".9 .3 .2 1"/></body>
 <body pos="0 0 .15"><joint axis="0 0 1"/><geom type="cylinder" size=".04 .07" pos="0 0 -.07"/>
  <body><joint axis="0 1 0"/><geom type="capsule" size=".025" fromto="0 0 0 .1 0 .3"/>
   <body pos=".1 0 .3"><joint axis="0 1 0"/>
    <geom type="capsule" size=".02" fromto="0 0 0 .2 0 -.15"/>
    <body name="hand" pos=".2 0 -.15"><joint type="ball"/><site name="tcp" pos="0 0 -.1"/>
     <geom type="box" size=".015 .05 .01" pos="0 0 -.04"/>
     <body name="left" pos="0 .04 -.08">
      <joint name="left" type="slide" axis="0 -1 0" range="0 .03"/>
      <geom type="box" size=".012 .005 .03" friction="1"/></body>
     <body name="right" pos="0 -.04 -.08"><joint name="right" type="slide" axis="0 1 0"/>
      <geom type="box" size=".012 .005 .03" friction="1"/></body>
    </body></body></body></body></worldbody>
<equality><weld body1="target" body2="hand"/><joint joint1="right" joint2="left"/></equality>
<actuator><position joint="left" kp="800" kv="40"/></actuator></mujoco>"""
PERIOD, SUBSTEPS = 0.02, 10
FINGERS = ["contact_force:left:cube", "contact_force:right:cube"]
# The time in s, the target's position in m, and how far the fingers are told to close.
PLAN = np.array(
    [
        [0.0, 0.3, 0.0, 0.20, 0.0],
        [0.6, 0.4, 0.1, 0.10, 0.0],
        [1.0, 0.4, 0.1, 0.02, 0.0],
        [1.4, 0.4, 0.1, 0.02, 0.03],
        [2.0, 0.4, 0.1, 0.15, 0.03],
        [2.8, 0.3, -0.15, 0.2, 0.03],
        [3.2, 0.3, -0.15, 0.2, 0.03],
    ]
)

sim = sf.Simulator(sf.loads(SCENE))


def planned(time):
    """Each leg of the plan starts and ends at rest."""
    leg, share = divmod(np.interp(time, PLAN[:, 0], range(len(PLAN))) - 1e-9, 1)
    start, end = PLAN[int(leg) : int(leg) + 2, 1:]
    return start + (end - start) * share**2 * (3 - 2 * share)


def main():
    state, times = sim.state(), np.arange(PERIOD, PLAN[-1, 0], PERIOD)
    forces, errors, pictures = [], [], []
    camera = sf.Camera(320, 240, azimuth=0.5, distance=0.9, target=(0.25, 0, 0.2))
    for number, time in enumerate(times):
        *position, closing = planned(time)
        target = [[*position, 1, 0, 0, 0]]
        state = sim.step(
            state, [closing], SUBSTEPS, mocap=target, outputs=[*FINGERS, "site_position"]
        )
        forces.append([state.outputs[name][0] for name in FINGERS])
        errors.append(np.linalg.norm(state.outputs.site_position[0, 0] - position))
        if number in (10, 70, 150):
            pictures.append(sim.render(state, camera=camera))

    forces, cube = np.array(forces), state.q[0, sim.model.joint(0).q][:3]
    print(f"the hand was within {1e6 * max(errors):.0f} µm of its target; the cube is at {cube}")
    print(f"the fingers feel {forces[-1, 0].round(2)} and {forces[-1, 1].round(2)} N")
    _, (top, bottom) = plt.subplots(2, figsize=(8, 4.4), layout="constrained")
    top.imshow(np.hstack(pictures))
    top.axis("off")
    bottom.plot(times, np.abs(forces[..., 1]), label=["left: squeeze", "right: squeeze"])
    bottom.plot(times, -forces[..., 2], label=["left: load", "right: load"])
    bottom.set(xlabel="time (s)", ylabel="force (N)")
    bottom.legend(loc="upper left")
    plt.savefig("pick.png")
    print("saved pick.png")
    return max(errors), cube, forces[-1]


if __name__ == "__main__":
    main()
