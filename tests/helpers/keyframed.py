"""MJCF robots that are meant to start in a keyframe, and not in their default pose."""

import re

from mjcf_text import write_mjcf


def motor_dog(folder):
    """Like the Go2: torque motors, and knees whose limits leave out the default pose."""
    legs = motors = ""
    for k, (x, y) in enumerate([(0.2, 0.1), (0.2, -0.1), (-0.2, 0.1), (-0.2, -0.1)]):
        legs += f"""<body pos="{x} {y} 0"><joint name="hip{k}" range="-1 3"/><geom class="leg"/>
          <body pos="0 0 -0.2"><joint name="knee{k}" range="-2.7 -0.8"/><geom class="leg"/>
            <geom size="0.03" pos="0 0 -0.2"/></body></body>"""
        motors += f"""<motor joint="hip{k}" ctrlrange="-20 24"/>
          <motor joint="knee{k}" gear="-40" ctrlrange="-1 0.5"/>"""
    world = f"""<geom type="plane" size="1 1 1" contype="1"/>
      <body pos="0 0 0.5"><freejoint/>
        <geom type="box" size="0.25 0.08 0.04" mass="8"/>{legs}</body>"""
    rest = f"""<compiler angle="radian"/>
      <default><joint axis="0 1 0" armature="0.01" damping="0.5"/><geom contype="0"/>
        <default class="leg"><geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.2"/></default>
      </default>
      <actuator>{motors}</actuator>
      <keyframe><key name="stand" qpos="0 0 0.28 1 0 0 0 {"0.9 -1.8 " * 4}"/><key/></keyframe>"""
    return write_mjcf(folder, world, rest, "dog.xml")


def servo_arm(folder):
    """A geared servo with a lag, an integrating one, and a gripper like the Panda's on a tendon."""
    link = '<geom type="capsule" size="0.03" fromto="0 0 0 0.3 0 0"/>'
    fingers = "".join(
        f"""<body pos="0.3 0 0"><geom size="0.02" mass="0.1"/>
          <joint name="{name}" type="slide" axis="0 {side} 0" range="0 0.04" damping="1"/></body>"""
        for name, side in (("left", 1), ("right", -1))
    )
    world = f"""<body><joint name="shoulder" axis="0 1 0"/>{link}
      <body pos="0.3 0 0"><joint name="elbow" axis="0 1 0"/>{link}{fingers}</body></body>"""
    rest = """<option timestep="0.001" integrator="implicitfast"/>
      <default><geom contype="0" conaffinity="0"/></default>
      <tendon><fixed name="grip"><joint joint="left" coef="0.5"/><joint joint="right" coef="0.5"/>
        </fixed></tendon>
      <actuator><position joint="shoulder" gear="2" kp="200" kv="20" timeconst="0.05"/>
        <intvelocity joint="elbow" kp="400" kv="20" ctrlrange="-1 1" actrange="-3 3"/>
        <general tendon="grip" ctrlrange="0 255" gainprm="0.0156863" biastype="affine"
          biasprm="0 -100 -10"/></actuator>
      <keyframe>
        <key name="ready" qpos="0.4 -0.8 0.03 0.03" qvel="0.2 0 0 0"
          act="0.8 -0.8" ctrl="0.7 0 160"/>
        <key name="home"/></keyframe>"""
    return write_mjcf(folder, world, rest, "arm.xml")


def servo_dog(folder):
    """The same dog with position servos, and so one that stands in MuJoCo too."""
    path, servos = motor_dog(folder), r'<position kp="60" kv="2" joint="\1"/>'
    text = re.sub('<motor joint="(.*?)".*?/>', servos, path.read_text())
    path.write_text(text.replace("<key name", f'<key ctrl="{"0.9 -1.8 " * 4}" name'))
    return path
