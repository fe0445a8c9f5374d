<?xml version="1.0" encoding="utf-8"?>
<!-- Only the elbow has a motor. The robot hangs at (0, 0), and stands at (pi, 0). -->
<robot name="acrobot">
  <link name="base">
    <visual>
      <geometry><sphere radius="0.04" /></geometry>
      <material name="rgba 0.25 0.27 0.3 1"><color rgba="0.25 0.27 0.3 1" /></material>
    </visual>
  </link>
  <link name="upper">
    <inertial>
      <origin xyz="0 0 -0.25" rpy="0 0 0" />
      <mass value="1" />
      <inertia ixx="0.02093" ixy="0" ixz="0" iyy="0.02093" iyz="0" izz="0.0002" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.25" rpy="0 0 0" />
      <geometry><cylinder radius="0.02" length="0.5" /></geometry>
      <material name="rgba 0.25 0.5 0.75 1"><color rgba="0.25 0.5 0.75 1" /></material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.25" rpy="0 0 0" />
      <geometry><cylinder radius="0.02" length="0.5" /></geometry>
    </collision>
  </link>
  <link name="lower">
    <inertial>
      <origin xyz="0 0 -0.25" rpy="0 0 0" />
      <mass value="1" />
      <inertia ixx="0.02093" ixy="0" ixz="0" iyy="0.02093" iyz="0" izz="0.0002" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.25" rpy="0 0 0" />
      <geometry><cylinder radius="0.02" length="0.5" /></geometry>
      <material name="rgba 0.9 0.55 0.2 1"><color rgba="0.9 0.55 0.2 1" /></material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.25" rpy="0 0 0" />
      <geometry><cylinder radius="0.02" length="0.5" /></geometry>
    </collision>
  </link>
  <link name="tip" />
  <joint name="shoulder" type="continuous">
    <parent link="base" />
    <child link="upper" />
    <taming_actuated value="0" />
    <axis xyz="0 -1 0" />
    <limit effort="0" velocity="0" />
  </joint>
  <joint name="elbow" type="continuous">
    <parent link="upper" />
    <child link="lower" />
    <origin xyz="0 0 -0.5" rpy="0 0 0" />
    <axis xyz="0 -1 0" />
    <limit effort="10" velocity="0" />
  </joint>
  <joint name="tip_joint" type="fixed">
    <parent link="lower" />
    <child link="tip" />
    <origin xyz="0 0 -0.5" rpy="0 0 0" />
  </joint>
</robot>
