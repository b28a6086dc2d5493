"""An MJCF model with every kind of tendon and spring."""

ROD = '<geom type="capsule" size="0.02" fromto="0 0 0 0.3 0 0" contype="0" conaffinity="0"/>'
GHOST = 'contype="0" conaffinity="0" mass="0"'
BODIES = f"""
<site name="top" pos="-0.2 0.02 1.25"/><site name="low" pos="-0.2 -0.03 0.8"/>
<site name="above" pos="0 0 1.2"/><site name="hook" pos="1 0.5 1.5"/>
<geom name="post" type="cylinder" size="0.06 0.1" pos="0 0 1" euler="85 5 0" {GHOST}/>
<body name="upper" pos="0 0 1">
  <joint name="shoulder" axis="0 1 0" ref="5" springref="25"
    stiffness="2 -1 4" damping="-0.02 0.03 0.01"/>
  <joint name="reach" type="slide" axis="1 0 0" stiffness="-20 0 4000" damping="2"/>{ROD}
  <site name="a" pos="0.15 0.01 0.04"/><site name="b" pos="0.2 -0.02 -0.05"/>
  <site name="eye" pos="0.31 0 -0.11"/><site name="over" pos="0.3 0.01 0.2"/>
  <geom name="ring" type="cylinder" size="0.02 0.01" pos="0.3 0 -0.11" euler="80 0 10" {GHOST}/>
  <geom name="bead" size="0.025" pos="0.3 0.01 -0.1" {GHOST}/>
  <body name="lower" pos="0.3 0 0">
    <joint name="elbow" type="ball" stiffness="1 0.5 2" damping="0.02 0.01 0.001"/>{ROD}
    <geom name="knob" size="0.06" pos="0.01 0 0" {GHOST}/>
    <site name="c" pos="0.15 0.02 0.02"/><site name="d" pos="0.25 0 -0.03"/>
    <site name="wrist" euler="10 20 30"/></body></body>
<body name="weight" pos="0.8 0.3 1" euler="20 30 40">
  <joint name="loose" type="free" stiffness="3 2 5" damping="0.01"/>
  <geom type="box" size="0.05 0.06 0.07" pos="0.02 0 0" contype="0" conaffinity="0"/>
  <site name="e" pos="0 0.05 0.07"/><site name="f" pos="-0.03 0 0"/></body>"""
TENDONS = """<tendon>
  <spatial name="over" stiffness="200" damping="3"><site site="top"/>
    <geom geom="post" sidesite="above"/><site site="a"/><geom geom="knob" sidesite="over"/>
    <site site="c"/></spatial>
  <spatial name="around" stiffness="30 20 100" springlength="0.3 0.45" damping="0.5 0.2">
    <site site="low"/><geom geom="post" sidesite="above"/><site site="b"/></spatial>
  <spatial name="shortest" stiffness="20" springlength="0.2">
    <site site="low"/><geom geom="post"/><site site="a"/><geom geom="knob"/>
    <site site="d"/></spatial>
  <spatial name="ring" stiffness="50"><site site="b"/><geom geom="ring" sidesite="eye"/>
    <site site="d"/></spatial>
  <spatial name="bead" damping="2"><site site="b"/><geom geom="bead" sidesite="eye"/>
    <site site="c"/></spatial>
  <spatial name="tackle" stiffness="100 50" damping="4" springlength="0 0.9">
    <site site="hook"/><site site="e"/><pulley divisor="2"/><site site="f"/><site site="d"/>
    <pulley divisor="3"/><site site="f"/><site site="c"/></spatial>
  <spatial name="piston" armature="0.4"><site site="top"/><site site="a"/><site site="d"/></spatial>
  <spatial name="strut" armature="0.3"><site site="hook"/><site site="f"/></spatial>
  <fixed name="belt" armature="0.05" stiffness="3" springlength="-0.1 0.1">
    <joint joint="shoulder" coef="0.5"/><joint joint="reach" coef="-2"/></fixed>
</tendon>
<actuator><motor tendon="over" gear="-10"/><position tendon="ring" kp="20" kv="1"/></actuator>
<sensor><tendonpos tendon="over"/><tendonvel tendon="over"/><tendonpos tendon="ring"/>
  <tendonvel tendon="bead"/><tendonpos tendon="tackle"/><tendonvel tendon="tackle"/>
  <force site="wrist"/><torque site="wrist"/></sensor>"""
