<?xml version="1.0" encoding="utf-8"?>
<!-- A motor drives the cart. The pole is passive: it hangs at 0, and stands at pi. -->
<robot name="cart-pole">
  <link name="rail">
    <visual>
      <geometry><box size="4 0.02 0.02" /></geometry>
      <material name="rgba 0.25 0.27 0.3 1"><color rgba="0.25 0.27 0.3 1" /></material>
    </visual>
  </link>
  <link name="cart">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.002033" ixy="0" ixz="0" iyy="0.006042" iyz="0" izz="0.006408" />
    </inertial>
    <visual>
      <geometry><box size="0.25 0.12 0.1" /></geometry>
      <material name="rgba 0.25 0.5 0.75 1"><color rgba="0.25 0.5 0.75 1" /></material>
    </visual>
    <collision>
      <geometry><box size="0.25 0.12 0.1" /></geometry>
    </collision>
  </link>
  <link name="pole">
    <inertial>
      <origin xyz="0 0 -0.3" rpy="0 0 0" />
      <mass value="0.2" />
      <inertia ixx="0.006007" ixy="0" ixz="0" iyy="0.006007" iyz="0" izz="1.44e-05" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.3" rpy="0 0 0" />
      <geometry><cylinder radius="0.012" length="0.6" /></geometry>
      <material name="rgba 0.9 0.55 0.2 1"><color rgba="0.9 0.55 0.2 1" /></material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.3" rpy="0 0 0" />
      <geometry><cylinder radius="0.012" length="0.6" /></geometry>
    </collision>
  </link>
  <link name="tip" />
  <joint name="slider" type="prismatic">
    <parent link="rail" />
    <child link="cart" />
    <axis xyz="1 0 0" />
    <limit effort="20" velocity="0" lower="-2" upper="2" />
  </joint>
  <joint name="hinge" type="continuous">
    <parent link="cart" />
    <child link="pole" />
    <origin xyz="0 -0.08 0" rpy="0 0 0" />
    <taming_actuated value="0" />
    <axis xyz="0 -1 0" />
    <limit effort="0" velocity="0" />
  </joint>
  <joint name="tip_joint" type="fixed">
    <parent link="pole" />
    <child link="tip" />
    <origin xyz="0 0 -0.6" rpy="0 0 0" />
  </joint>
</robot>
