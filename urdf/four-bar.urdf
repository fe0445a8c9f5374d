<?xml version="1.0" encoding="utf-8"?>
<!-- A crank-rocker in the vertical plane. A motor drives the crank, which can turn fully. -->
<robot name="four-bar">
  <link name="ground">
    <visual>
      <origin xyz="0.15 0.025 0" rpy="0 0 0" />
      <geometry><box size="0.36 0.02 0.02" /></geometry>
      <material name="rgba 0.25 0.27 0.3 1"><color rgba="0.25 0.27 0.3 1" /></material>
    </visual>
  </link>
  <link name="crank">
    <inertial>
      <origin xyz="0.05 0 0" rpy="0 0 0" />
      <mass value="0.2" />
      <inertia ixx="6.4e-06" ixy="0" ixz="0" iyy="0.0001699" iyz="0" izz="0.0001699" />
    </inertial>
    <visual>
      <origin xyz="0.05 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.008" length="0.1" /></geometry>
      <material name="rgba 0.9 0.55 0.2 1"><color rgba="0.9 0.55 0.2 1" /></material>
    </visual>
    <collision>
      <origin xyz="0.05 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.008" length="0.1" /></geometry>
    </collision>
  </link>
  <link name="coupler">
    <inertial>
      <origin xyz="0.15 0 0" rpy="0 0 0" />
      <mass value="0.3" />
      <inertia ixx="9.6e-06" ixy="0" ixz="0" iyy="0.002255" iyz="0" izz="0.002255" />
    </inertial>
    <visual>
      <origin xyz="0.15 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.008" length="0.3" /></geometry>
      <material name="rgba 0.25 0.5 0.75 1"><color rgba="0.25 0.5 0.75 1" /></material>
    </visual>
    <collision>
      <origin xyz="0.15 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.008" length="0.3" /></geometry>
    </collision>
  </link>
  <link name="rocker">
    <inertial>
      <origin xyz="0.1 0 0" rpy="0 0 0" />
      <mass value="0.25" />
      <inertia ixx="8e-06" ixy="0" ixz="0" iyy="0.0008373" iyz="0" izz="0.0008373" />
    </inertial>
    <visual>
      <origin xyz="0.1 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.008" length="0.2" /></geometry>
      <material name="rgba 0.75 0.77 0.8 1"><color rgba="0.75 0.77 0.8 1" /></material>
    </visual>
    <collision>
      <origin xyz="0.1 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.008" length="0.2" /></geometry>
    </collision>
  </link>
  <joint name="crank_joint" type="continuous">
    <parent link="ground" />
    <child link="crank" />
    <axis xyz="0 -1 0" />
    <limit effort="5" velocity="0" />
  </joint>
  <joint name="coupler_joint" type="continuous">
    <parent link="crank" />
    <child link="coupler" />
    <origin xyz="0.1 0 0" rpy="0 0 0" />
    <taming_actuated value="0" />
    <axis xyz="0 -1 0" />
    <limit effort="0" velocity="0" />
  </joint>
  <joint name="rocker_joint" type="continuous">
    <parent link="ground" />
    <child link="rocker" />
    <origin xyz="0.3 0 0" rpy="0 0 0" />
    <taming_actuated value="0" />
    <axis xyz="0 -1 0" />
    <limit effort="0" velocity="0" />
  </joint>
  <loop_joint name="pin" type="spherical">
    <link1 link="coupler" xyz="0.3 0 0" rpy="0 0 0" />
    <link2 link="rocker" xyz="0.2 0 0" rpy="0 0 0" />
  </loop_joint>
  <taming_keyframe name="home">
    <at joint="crank_joint" q="1.5707963267949" />
    <at joint="coupler_joint" q="-1.2334888453651" />
    <at joint="rocker_joint" q="1.6554235530826" />
  </taming_keyframe>
</robot>
