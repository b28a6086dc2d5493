<?xml version="1.0"?>
<!-- A 1 kg cart on a rail along x, with a pole of 0.1 kg and 1 m. At angle 0 the pole hangs down. -->
<robot name="cartpole">
  <link name="rail">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0"/>
      <inertia ixx="0" iyy="0" izz="0" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 1.2"/><geometry><box size="6 0.02 0.02"/></geometry></visual>
  </link>
  <joint name="slider" type="prismatic">
    <parent link="rail"/>
    <child link="cart"/>
    <origin xyz="0 0 1.2"/>
    <axis xyz="1 0 0"/>
    <limit lower="-3" upper="3" effort="100" velocity="20"/>
  </joint>
  <link name="cart">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="1"/>
      <inertia ixx="0.00417" iyy="0.00833" izz="0.0108" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><box size="0.3 0.2 0.1"/></geometry></visual>
    <collision><geometry><box size="0.3 0.2 0.1"/></geometry></collision>
  </link>
  <joint name="hinge" type="continuous">
    <parent link="cart"/>
    <child link="pole"/>
    <origin xyz="0 0 0"/>
    <axis xyz="0 1 0"/>
  </joint>
  <link name="pole">
    <inertial>
      <origin xyz="0 0 -0.5"/>
      <mass value="0.1"/>
      <inertia ixx="0.00834" iyy="0.00834" izz="1.12e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.5"/><geometry><cylinder radius="0.015" length="1"/></geometry></visual>
    <collision><origin xyz="0 0 -0.5"/><geometry><cylinder radius="0.015" length="1"/></geometry></collision>
  </link>
</robot>
