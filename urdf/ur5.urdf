<?xml version="1.0" encoding="utf-8"?>
<!--
  A Universal Robots UR5. Geometry, masses, centres of mass and torque limits are the maker's
  published figures. The maker publishes no inertia tensors for this arm: each one here is that of
  a solid cylinder of about the link's size. The shapes are for looks only.

  base_link is DH frame 0 and tool0 is DH frame 6. At q = 0 the arm is stretched out level.
-->
<robot name="ur5">
  <material name="metal"><color rgba="0.62 0.64 0.66 1"/></material>
  <material name="tube"><color rgba="0.82 0.83 0.85 1"/></material>
  <material name="cap"><color rgba="0.45 0.67 0.85 1"/></material>
  <material name="dark"><color rgba="0.25 0.26 0.28 1"/></material>

  <link name="base_link">
    <visual>
      <origin xyz="0 0 0.01" rpy="0 0 0"/>
      <geometry><cylinder radius="0.075" length="0.02"/></geometry>
      <material name="dark"/>
    </visual>
  </link>

  <joint name="shoulder_pan_joint" type="revolute">
    <parent link="base_link"/>
    <child link="shoulder_link"/>
    <origin xyz="0 0 0.089159" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185" upper="6.283185" effort="150" velocity="3.14"/>
  </joint>
  <link name="shoulder_link">
    <inertial>  <!-- a cylinder along z, 0.06 m in radius and 0.15 m long -->
      <origin xyz="0 -0.00193 -0.02561"/>
      <mass value="3.7"/>
      <inertia ixx="0.010267" ixy="0" ixz="0" iyy="0.010267" iyz="0" izz="0.00666"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.006" rpy="0 0 0"/>
      <geometry><cylinder radius="0.06" length="0.125"/></geometry>
      <material name="metal"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.063" rpy="0 0 0"/>
      <geometry><cylinder radius="0.058" length="0.014"/></geometry>
      <material name="cap"/>
    </visual>
    <visual>
      <origin xyz="0 -0.0375 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.058" length="0.075"/></geometry>
      <material name="metal"/>
    </visual>
  </link>

  <joint name="shoulder_lift_joint" type="revolute">
    <parent link="shoulder_link"/>
    <child link="upper_arm_link"/>
    <origin xyz="0 0 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185" upper="6.283185" effort="150" velocity="3.14"/>
  </joint>
  <link name="upper_arm_link">
    <inertial>  <!-- a cylinder along x, 0.06 m in radius and 0.545 m long -->
      <origin xyz="-0.2125 0 0.11336"/>
      <mass value="8.393"/>
      <inertia ixx="0.015107" ixy="0" ixz="0" iyy="0.2153" iyz="0" izz="0.2153"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.133" rpy="0 0 0"/>
      <geometry><cylinder radius="0.06" length="0.125"/></geometry>
      <material name="metal"/>
    </visual>
    <visual>
      <origin xyz="0 0 0.202" rpy="0 0 0"/>
      <geometry><cylinder radius="0.058" length="0.014"/></geometry>
      <material name="cap"/>
    </visual>
    <visual>
      <origin xyz="-0.2125 0 0.136" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.044" length="0.425"/></geometry>
      <material name="tube"/>
    </visual>
    <visual>
      <origin xyz="-0.425 0 0.133" rpy="0 0 0"/>
      <geometry><cylinder radius="0.06" length="0.125"/></geometry>
      <material name="metal"/>
    </visual>
    <visual>
      <origin xyz="-0.425 0 0.202" rpy="0 0 0"/>
      <geometry><cylinder radius="0.058" length="0.014"/></geometry>
      <material name="cap"/>
    </visual>
  </link>

  <joint name="elbow_joint" type="revolute">
    <parent link="upper_arm_link"/>
    <child link="forearm_link"/>
    <origin xyz="-0.425 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185" upper="6.283185" effort="150" velocity="3.14"/>
  </joint>
  <link name="forearm_link">
    <inertial>  <!-- a cylinder along x, 0.045 m in radius and 0.48 m long -->
      <origin xyz="-0.24225 0 0.0265"/>
      <mass value="2.33"/>
      <inertia ixx="0.0023591" ixy="0" ixz="0" iyy="0.045916" iyz="0" izz="0.045916"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.021" rpy="0 0 0"/>
      <geometry><cylinder radius="0.056" length="0.1"/></geometry>
      <material name="metal"/>
    </visual>
    <visual>
      <origin xyz="-0.196125 0 0.016" rpy="0 1.5708 0"/>
      <geometry><cylinder radius="0.036" length="0.39225"/></geometry>
      <material name="tube"/>
    </visual>
    <visual>
      <origin xyz="-0.39225 0 0.018" rpy="0 0 0"/>
      <geometry><cylinder radius="0.039" length="0.09"/></geometry>
      <material name="metal"/>
    </visual>
    <visual>
      <origin xyz="-0.39225 0 -0.033" rpy="0 0 0"/>
      <geometry><cylinder radius="0.037" length="0.012"/></geometry>
      <material name="cap"/>
    </visual>
  </link>

  <joint name="wrist_1_joint" type="revolute">
    <parent link="forearm_link"/>
    <child link="wrist_1_link"/>
    <origin xyz="-0.39225 0 0.10915" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185" upper="6.283185" effort="28" velocity="3.14"/>
  </joint>
  <link name="wrist_1_link">
    <inertial>  <!-- a cylinder along y, 0.04 m in radius and 0.11 m long -->
      <origin xyz="0 -0.01634 -0.0018"/>
      <mass value="1.219"/>
      <inertia ixx="0.0017168" ixy="0" ixz="0" iyy="0.0009752" iyz="0" izz="0.0017168"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.023" rpy="0 0 0"/>
      <geometry><cylinder radius="0.037" length="0.046"/></geometry>
      <material name="dark"/>
    </visual>
    <visual>
      <origin xyz="0 0 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.039" length="0.095"/></geometry>
      <material name="metal"/>
    </visual>
    <visual>
      <origin xyz="0 0.053 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.037" length="0.012"/></geometry>
      <material name="cap"/>
    </visual>
  </link>

  <joint name="wrist_2_joint" type="revolute">
    <parent link="wrist_1_link"/>
    <child link="wrist_2_link"/>
    <origin xyz="0 -0.09465 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185" upper="6.283185" effort="28" velocity="3.14"/>
  </joint>
  <link name="wrist_2_link">
    <inertial>  <!-- a cylinder along y, 0.04 m in radius and 0.11 m long -->
      <origin xyz="0 0.01634 -0.0018"/>
      <mass value="1.219"/>
      <inertia ixx="0.0017168" ixy="0" ixz="0" iyy="0.0009752" iyz="0" izz="0.0017168"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.0235" rpy="0 0 0"/>
      <geometry><cylinder radius="0.037" length="0.047"/></geometry>
      <material name="dark"/>
    </visual>
    <visual>
      <origin xyz="0 0 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.039" length="0.095"/></geometry>
      <material name="metal"/>
    </visual>
    <visual>
      <origin xyz="0 -0.053 0" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.037" length="0.012"/></geometry>
      <material name="cap"/>
    </visual>
  </link>

  <joint name="wrist_3_joint" type="revolute">
    <parent link="wrist_2_link"/>
    <child link="wrist_3_link"/>
    <origin xyz="0 0.0823 0" rpy="-1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185" upper="6.283185" effort="28" velocity="3.14"/>
  </joint>
  <link name="wrist_3_link">
    <inertial>  <!-- a cylinder along z, 0.0375 m in radius and 0.035 m long -->
      <origin xyz="0 0 -0.001159"/>
      <mass value="0.1879"/>
      <inertia ixx="8.524e-05" ixy="0" ixz="0" iyy="8.524e-05" iyz="0" izz="0.00013212"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.0175" rpy="0 0 0"/>
      <geometry><cylinder radius="0.0375" length="0.035"/></geometry>
      <material name="dark"/>
    </visual>
  </link>

  <joint name="flange" type="fixed">
    <parent link="wrist_3_link"/>
    <child link="tool0"/>
  </joint>
  <link name="tool0"/>
</robot>
