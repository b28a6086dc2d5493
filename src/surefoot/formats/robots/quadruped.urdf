<?xml version="1.0"?>
<!-- A 12.6 kg quadruped of simple solids, with about the size, masses and motors of Unitree's Go1.
     It faces +x, and stands 0.28 m high with each leg at (0, 0.9, -1.8). -->
<robot name="quadruped">
  <link name="trunk">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="5.6"/>
      <inertia ixx="0.0161" iyy="0.073" izz="0.0779" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><box size="0.38 0.1 0.11"/></geometry></visual>
    <collision><geometry><box size="0.38 0.1 0.11"/></geometry></collision>
  </link>

  <joint name="FR_hip_joint" type="revolute">
    <parent link="trunk"/>
    <child link="FR_hip"/>
    <origin xyz="0.19 -0.05 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.85" upper="0.85" effort="24" velocity="30"/>
  </joint>
  <link name="FR_hip">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.65"/>
      <inertia ixx="0.00043" iyy="0.00066" izz="0.00043" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 -0.04 0" rpy="1.5707963267948966 0 0"/><geometry><cylinder radius="0.045" length="0.04"/></geometry></visual>
    <collision><origin xyz="0 -0.04 0" rpy="1.5707963267948966 0 0"/><geometry><cylinder radius="0.045" length="0.04"/></geometry></collision>
  </link>
  <joint name="FR_thigh_joint" type="revolute">
    <parent link="FR_hip"/>
    <child link="FR_thigh"/>
    <origin xyz="0 -0.08 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.7" upper="3.5" effort="24" velocity="30"/>
  </joint>
  <link name="FR_thigh">
    <inertial>
      <origin xyz="0 0 -0.035"/>
      <mass value="0.9"/>
      <inertia ixx="0.0045" iyy="0.0045" izz="0.0007" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.105"/><geometry><box size="0.035 0.025 0.21"/></geometry></visual>
    <collision><origin xyz="0 0 -0.105"/><geometry><box size="0.035 0.025 0.21"/></geometry></collision>
  </link>
  <joint name="FR_calf_joint" type="revolute">
    <parent link="FR_thigh"/>
    <child link="FR_calf"/>
    <origin xyz="0 0 -0.21"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.8" upper="-0.9" effort="35" velocity="20"/>
  </joint>
  <link name="FR_calf">
    <inertial>
      <origin xyz="0 0 -0.105"/>
      <mass value="0.14"/>
      <inertia ixx="0.000517" iyy="0.000517" izz="5.97e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.105"/><geometry><box size="0.016 0.016 0.21"/></geometry></visual>
    <collision><origin xyz="0 0 -0.105"/><geometry><box size="0.016 0.016 0.21"/></geometry></collision>
  </link>
  <joint name="FR_ankle" type="fixed">
    <parent link="FR_calf"/>
    <child link="FR_foot"/>
    <origin xyz="0 0 -0.21"/>
  </joint>
  <link name="FR_foot">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.06"/>
      <inertia ixx="9.6e-06" iyy="9.6e-06" izz="9.6e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><sphere radius="0.02"/></geometry></visual>
    <collision><geometry><sphere radius="0.02"/></geometry></collision>
  </link>

  <joint name="FL_hip_joint" type="revolute">
    <parent link="trunk"/>
    <child link="FL_hip"/>
    <origin xyz="0.19 0.05 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.85" upper="0.85" effort="24" velocity="30"/>
  </joint>
  <link name="FL_hip">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.65"/>
      <inertia ixx="0.00043" iyy="0.00066" izz="0.00043" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0.04 0" rpy="1.5707963267948966 0 0"/><geometry><cylinder radius="0.045" length="0.04"/></geometry></visual>
    <collision><origin xyz="0 0.04 0" rpy="1.5707963267948966 0 0"/><geometry><cylinder radius="0.045" length="0.04"/></geometry></collision>
  </link>
  <joint name="FL_thigh_joint" type="revolute">
    <parent link="FL_hip"/>
    <child link="FL_thigh"/>
    <origin xyz="0 0.08 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.7" upper="3.5" effort="24" velocity="30"/>
  </joint>
  <link name="FL_thigh">
    <inertial>
      <origin xyz="0 0 -0.035"/>
      <mass value="0.9"/>
      <inertia ixx="0.0045" iyy="0.0045" izz="0.0007" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.105"/><geometry><box size="0.035 0.025 0.21"/></geometry></visual>
    <collision><origin xyz="0 0 -0.105"/><geometry><box size="0.035 0.025 0.21"/></geometry></collision>
  </link>
  <joint name="FL_calf_joint" type="revolute">
    <parent link="FL_thigh"/>
    <child link="FL_calf"/>
    <origin xyz="0 0 -0.21"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.8" upper="-0.9" effort="35" velocity="20"/>
  </joint>
  <link name="FL_calf">
    <inertial>
      <origin xyz="0 0 -0.105"/>
      <mass value="0.14"/>
      <inertia ixx="0.000517" iyy="0.000517" izz="5.97e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.105"/><geometry><box size="0.016 0.016 0.21"/></geometry></visual>
    <collision><origin xyz="0 0 -0.105"/><geometry><box size="0.016 0.016 0.21"/></geometry></collision>
  </link>
  <joint name="FL_ankle" type="fixed">
    <parent link="FL_calf"/>
    <child link="FL_foot"/>
    <origin xyz="0 0 -0.21"/>
  </joint>
  <link name="FL_foot">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.06"/>
      <inertia ixx="9.6e-06" iyy="9.6e-06" izz="9.6e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><sphere radius="0.02"/></geometry></visual>
    <collision><geometry><sphere radius="0.02"/></geometry></collision>
  </link>

  <joint name="RR_hip_joint" type="revolute">
    <parent link="trunk"/>
    <child link="RR_hip"/>
    <origin xyz="-0.19 -0.05 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.85" upper="0.85" effort="24" velocity="30"/>
  </joint>
  <link name="RR_hip">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.65"/>
      <inertia ixx="0.00043" iyy="0.00066" izz="0.00043" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 -0.04 0" rpy="1.5707963267948966 0 0"/><geometry><cylinder radius="0.045" length="0.04"/></geometry></visual>
    <collision><origin xyz="0 -0.04 0" rpy="1.5707963267948966 0 0"/><geometry><cylinder radius="0.045" length="0.04"/></geometry></collision>
  </link>
  <joint name="RR_thigh_joint" type="revolute">
    <parent link="RR_hip"/>
    <child link="RR_thigh"/>
    <origin xyz="0 -0.08 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.7" upper="3.5" effort="24" velocity="30"/>
  </joint>
  <link name="RR_thigh">
    <inertial>
      <origin xyz="0 0 -0.035"/>
      <mass value="0.9"/>
      <inertia ixx="0.0045" iyy="0.0045" izz="0.0007" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.105"/><geometry><box size="0.035 0.025 0.21"/></geometry></visual>
    <collision><origin xyz="0 0 -0.105"/><geometry><box size="0.035 0.025 0.21"/></geometry></collision>
  </link>
  <joint name="RR_calf_joint" type="revolute">
    <parent link="RR_thigh"/>
    <child link="RR_calf"/>
    <origin xyz="0 0 -0.21"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.8" upper="-0.9" effort="35" velocity="20"/>
  </joint>
  <link name="RR_calf">
    <inertial>
      <origin xyz="0 0 -0.105"/>
      <mass value="0.14"/>
      <inertia ixx="0.000517" iyy="0.000517" izz="5.97e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.105"/><geometry><box size="0.016 0.016 0.21"/></geometry></visual>
    <collision><origin xyz="0 0 -0.105"/><geometry><box size="0.016 0.016 0.21"/></geometry></collision>
  </link>
  <joint name="RR_ankle" type="fixed">
    <parent link="RR_calf"/>
    <child link="RR_foot"/>
    <origin xyz="0 0 -0.21"/>
  </joint>
  <link name="RR_foot">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.06"/>
      <inertia ixx="9.6e-06" iyy="9.6e-06" izz="9.6e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><sphere radius="0.02"/></geometry></visual>
    <collision><geometry><sphere radius="0.02"/></geometry></collision>
  </link>

  <joint name="RL_hip_joint" type="revolute">
    <parent link="trunk"/>
    <child link="RL_hip"/>
    <origin xyz="-0.19 0.05 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.85" upper="0.85" effort="24" velocity="30"/>
  </joint>
  <link name="RL_hip">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.65"/>
      <inertia ixx="0.00043" iyy="0.00066" izz="0.00043" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0.04 0" rpy="1.5707963267948966 0 0"/><geometry><cylinder radius="0.045" length="0.04"/></geometry></visual>
    <collision><origin xyz="0 0.04 0" rpy="1.5707963267948966 0 0"/><geometry><cylinder radius="0.045" length="0.04"/></geometry></collision>
  </link>
  <joint name="RL_thigh_joint" type="revolute">
    <parent link="RL_hip"/>
    <child link="RL_thigh"/>
    <origin xyz="0 0.08 0"/>
    <axis xyz="0 1 0"/>
    <limit lower="-0.7" upper="3.5" effort="24" velocity="30"/>
  </joint>
  <link name="RL_thigh">
    <inertial>
      <origin xyz="0 0 -0.035"/>
      <mass value="0.9"/>
      <inertia ixx="0.0045" iyy="0.0045" izz="0.0007" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.105"/><geometry><box size="0.035 0.025 0.21"/></geometry></visual>
    <collision><origin xyz="0 0 -0.105"/><geometry><box size="0.035 0.025 0.21"/></geometry></collision>
  </link>
  <joint name="RL_calf_joint" type="revolute">
    <parent link="RL_thigh"/>
    <child link="RL_calf"/>
    <origin xyz="0 0 -0.21"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.8" upper="-0.9" effort="35" velocity="20"/>
  </joint>
  <link name="RL_calf">
    <inertial>
      <origin xyz="0 0 -0.105"/>
      <mass value="0.14"/>
      <inertia ixx="0.000517" iyy="0.000517" izz="5.97e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.105"/><geometry><box size="0.016 0.016 0.21"/></geometry></visual>
    <collision><origin xyz="0 0 -0.105"/><geometry><box size="0.016 0.016 0.21"/></geometry></collision>
  </link>
  <joint name="RL_ankle" type="fixed">
    <parent link="RL_calf"/>
    <child link="RL_foot"/>
    <origin xyz="0 0 -0.21"/>
  </joint>
  <link name="RL_foot">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.06"/>
      <inertia ixx="9.6e-06" iyy="9.6e-06" izz="9.6e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><sphere radius="0.02"/></geometry></visual>
    <collision><geometry><sphere radius="0.02"/></geometry></collision>
  </link>
</robot>
