<?xml version="1.0" encoding="utf-8"?>
<!-- A 13 kg quadruped on a floating base. At home its spherical feet touch the plane z = 0. -->
<robot name="quadruped">
  <link name="world" />
  <link name="trunk">
    <inertial>
      <mass value="6" />
      <inertia ixx="0.0212" ixy="0" ixz="0" iyy="0.085" iyz="0" izz="0.0962" />
    </inertial>
    <visual>
      <geometry><box size="0.4 0.18 0.1" /></geometry>
      <material name="rgba 0.25 0.5 0.75 1"><color rgba="0.25 0.5 0.75 1" /></material>
    </visual>
    <collision>
      <geometry><box size="0.4 0.18 0.1" /></geometry>
    </collision>
  </link>
  <link name="FL_hip">
    <inertial>
      <mass value="0.6" />
      <inertia ixx="0.000384" ixy="0" ixz="0" iyy="0.000384" iyz="0" izz="0.000384" />
    </inertial>
    <visual>
      <geometry><sphere radius="0.04" /></geometry>
      <material name="rgba 0.25 0.27 0.3 1"><color rgba="0.25 0.27 0.3 1" /></material>
    </visual>
    <collision>
      <geometry><sphere radius="0.04" /></geometry>
    </collision>
  </link>
  <link name="FL_thigh">
    <inertial>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <mass value="0.9" />
      <inertia ixx="0.00309" ixy="0" ixz="0" iyy="0.00309" iyz="0" izz="0.00018" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.02" length="0.2" /></geometry>
      <material name="rgba 0.75 0.77 0.8 1"><color rgba="0.75 0.77 0.8 1" /></material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.02" length="0.2" /></geometry>
    </collision>
  </link>
  <link name="FL_calf">
    <inertial>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <mass value="0.2" />
      <inertia ixx="0.0006739" ixy="0" ixz="0" iyy="0.0006739" iyz="0" izz="1.44e-05" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
      <material name="rgba 0.75 0.77 0.8 1"><color rgba="0.75 0.77 0.8 1" /></material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
    </collision>
  </link>
  <link name="FL_foot">
    <inertial>
      <mass value="0.05" />
      <inertia ixx="8e-06" ixy="0" ixz="0" iyy="8e-06" iyz="0" izz="8e-06" />
    </inertial>
    <visual>
      <geometry><sphere radius="0.02" /></geometry>
      <material name="rgba 0.9 0.55 0.2 1"><color rgba="0.9 0.55 0.2 1" /></material>
    </visual>
    <collision>
      <geometry><sphere radius="0.02" /></geometry>
    </collision>
  </link>
  <link name="FR_hip">
    <inertial>
      <mass value="0.6" />
      <inertia ixx="0.000384" ixy="0" ixz="0" iyy="0.000384" iyz="0" izz="0.000384" />
    </inertial>
    <visual>
      <geometry><sphere radius="0.04" /></geometry>
      <material name="rgba 0.25 0.27 0.3 1"><color rgba="0.25 0.27 0.3 1" /></material>
    </visual>
    <collision>
      <geometry><sphere radius="0.04" /></geometry>
    </collision>
  </link>
  <link name="FR_thigh">
    <inertial>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <mass value="0.9" />
      <inertia ixx="0.00309" ixy="0" ixz="0" iyy="0.00309" iyz="0" izz="0.00018" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.02" length="0.2" /></geometry>
      <material name="rgba 0.75 0.77 0.8 1"><color rgba="0.75 0.77 0.8 1" /></material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.02" length="0.2" /></geometry>
    </collision>
  </link>
  <link name="FR_calf">
    <inertial>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <mass value="0.2" />
      <inertia ixx="0.0006739" ixy="0" ixz="0" iyy="0.0006739" iyz="0" izz="1.44e-05" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
      <material name="rgba 0.75 0.77 0.8 1"><color rgba="0.75 0.77 0.8 1" /></material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
    </collision>
  </link>
  <link name="FR_foot">
    <inertial>
      <mass value="0.05" />
      <inertia ixx="8e-06" ixy="0" ixz="0" iyy="8e-06" iyz="0" izz="8e-06" />
    </inertial>
    <visual>
      <geometry><sphere radius="0.02" /></geometry>
      <material name="rgba 0.9 0.55 0.2 1"><color rgba="0.9 0.55 0.2 1" /></material>
    </visual>
    <collision>
      <geometry><sphere radius="0.02" /></geometry>
    </collision>
  </link>
  <link name="RL_hip">
    <inertial>
      <mass value="0.6" />
      <inertia ixx="0.000384" ixy="0" ixz="0" iyy="0.000384" iyz="0" izz="0.000384" />
    </inertial>
    <visual>
      <geometry><sphere radius="0.04" /></geometry>
      <material name="rgba 0.25 0.27 0.3 1"><color rgba="0.25 0.27 0.3 1" /></material>
    </visual>
    <collision>
      <geometry><sphere radius="0.04" /></geometry>
    </collision>
  </link>
  <link name="RL_thigh">
    <inertial>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <mass value="0.9" />
      <inertia ixx="0.00309" ixy="0" ixz="0" iyy="0.00309" iyz="0" izz="0.00018" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.02" length="0.2" /></geometry>
      <material name="rgba 0.75 0.77 0.8 1"><color rgba="0.75 0.77 0.8 1" /></material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.02" length="0.2" /></geometry>
    </collision>
  </link>
  <link name="RL_calf">
    <inertial>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <mass value="0.2" />
      <inertia ixx="0.0006739" ixy="0" ixz="0" iyy="0.0006739" iyz="0" izz="1.44e-05" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
      <material name="rgba 0.75 0.77 0.8 1"><color rgba="0.75 0.77 0.8 1" /></material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
    </collision>
  </link>
  <link name="RL_foot">
    <inertial>
      <mass value="0.05" />
      <inertia ixx="8e-06" ixy="0" ixz="0" iyy="8e-06" iyz="0" izz="8e-06" />
    </inertial>
    <visual>
      <geometry><sphere radius="0.02" /></geometry>
      <material name="rgba 0.9 0.55 0.2 1"><color rgba="0.9 0.55 0.2 1" /></material>
    </visual>
    <collision>
      <geometry><sphere radius="0.02" /></geometry>
    </collision>
  </link>
  <link name="RR_hip">
    <inertial>
      <mass value="0.6" />
      <inertia ixx="0.000384" ixy="0" ixz="0" iyy="0.000384" iyz="0" izz="0.000384" />
    </inertial>
    <visual>
      <geometry><sphere radius="0.04" /></geometry>
      <material name="rgba 0.25 0.27 0.3 1"><color rgba="0.25 0.27 0.3 1" /></material>
    </visual>
    <collision>
      <geometry><sphere radius="0.04" /></geometry>
    </collision>
  </link>
  <link name="RR_thigh">
    <inertial>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <mass value="0.9" />
      <inertia ixx="0.00309" ixy="0" ixz="0" iyy="0.00309" iyz="0" izz="0.00018" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.02" length="0.2" /></geometry>
      <material name="rgba 0.75 0.77 0.8 1"><color rgba="0.75 0.77 0.8 1" /></material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.02" length="0.2" /></geometry>
    </collision>
  </link>
  <link name="RR_calf">
    <inertial>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <mass value="0.2" />
      <inertia ixx="0.0006739" ixy="0" ixz="0" iyy="0.0006739" iyz="0" izz="1.44e-05" />
    </inertial>
    <visual>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
      <material name="rgba 0.75 0.77 0.8 1"><color rgba="0.75 0.77 0.8 1" /></material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.1" rpy="0 0 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
    </collision>
  </link>
  <link name="RR_foot">
    <inertial>
      <mass value="0.05" />
      <inertia ixx="8e-06" ixy="0" ixz="0" iyy="8e-06" iyz="0" izz="8e-06" />
    </inertial>
    <visual>
      <geometry><sphere radius="0.02" /></geometry>
      <material name="rgba 0.9 0.55 0.2 1"><color rgba="0.9 0.55 0.2 1" /></material>
    </visual>
    <collision>
      <geometry><sphere radius="0.02" /></geometry>
    </collision>
  </link>
  <joint name="floating_base" type="floating">
    <parent link="world" />
    <child link="trunk" />
    <taming_floats />
    <axis xyz="0 0 1" />
    <limit effort="0" velocity="0" />
  </joint>
  <joint name="FL_hip_joint" type="revolute">
    <parent link="trunk" />
    <child link="FL_hip" />
    <origin xyz="0.19 0.07 0" rpy="0 0 0" />
    <axis xyz="1 0 0" />
    <limit effort="25" velocity="30" lower="-0.8" upper="0.8" />
  </joint>
  <joint name="FL_thigh_joint" type="revolute">
    <parent link="FL_hip" />
    <child link="FL_thigh" />
    <origin xyz="0 0.06 0" rpy="0 0 0" />
    <axis xyz="0 1 0" />
    <limit effort="25" velocity="30" lower="-1.5" upper="3" />
  </joint>
  <joint name="FL_calf_joint" type="revolute">
    <parent link="FL_thigh" />
    <child link="FL_calf" />
    <origin xyz="0 0 -0.2" rpy="0 0 0" />
    <axis xyz="0 1 0" />
    <limit effort="35" velocity="20" lower="-2.7" upper="-0.5" />
  </joint>
  <joint name="FL_foot_joint" type="fixed">
    <parent link="FL_calf" />
    <child link="FL_foot" />
    <origin xyz="0 0 -0.2" rpy="0 0 0" />
  </joint>
  <joint name="FR_hip_joint" type="revolute">
    <parent link="trunk" />
    <child link="FR_hip" />
    <origin xyz="0.19 -0.07 0" rpy="0 0 0" />
    <axis xyz="1 0 0" />
    <limit effort="25" velocity="30" lower="-0.8" upper="0.8" />
  </joint>
  <joint name="FR_thigh_joint" type="revolute">
    <parent link="FR_hip" />
    <child link="FR_thigh" />
    <origin xyz="0 -0.06 0" rpy="0 0 0" />
    <axis xyz="0 1 0" />
    <limit effort="25" velocity="30" lower="-1.5" upper="3" />
  </joint>
  <joint name="FR_calf_joint" type="revolute">
    <parent link="FR_thigh" />
    <child link="FR_calf" />
    <origin xyz="0 0 -0.2" rpy="0 0 0" />
    <axis xyz="0 1 0" />
    <limit effort="35" velocity="20" lower="-2.7" upper="-0.5" />
  </joint>
  <joint name="FR_foot_joint" type="fixed">
    <parent link="FR_calf" />
    <child link="FR_foot" />
    <origin xyz="0 0 -0.2" rpy="0 0 0" />
  </joint>
  <joint name="RL_hip_joint" type="revolute">
    <parent link="trunk" />
    <child link="RL_hip" />
    <origin xyz="-0.19 0.07 0" rpy="0 0 0" />
    <axis xyz="1 0 0" />
    <limit effort="25" velocity="30" lower="-0.8" upper="0.8" />
  </joint>
  <joint name="RL_thigh_joint" type="revolute">
    <parent link="RL_hip" />
    <child link="RL_thigh" />
    <origin xyz="0 0.06 0" rpy="0 0 0" />
    <axis xyz="0 1 0" />
    <limit effort="25" velocity="30" lower="-1.5" upper="3" />
  </joint>
  <joint name="RL_calf_joint" type="revolute">
    <parent link="RL_thigh" />
    <child link="RL_calf" />
    <origin xyz="0 0 -0.2" rpy="0 0 0" />
    <axis xyz="0 1 0" />
    <limit effort="35" velocity="20" lower="-2.7" upper="-0.5" />
  </joint>
  <joint name="RL_foot_joint" type="fixed">
    <parent link="RL_calf" />
    <child link="RL_foot" />
    <origin xyz="0 0 -0.2" rpy="0 0 0" />
  </joint>
  <joint name="RR_hip_joint" type="revolute">
    <parent link="trunk" />
    <child link="RR_hip" />
    <origin xyz="-0.19 -0.07 0" rpy="0 0 0" />
    <axis xyz="1 0 0" />
    <limit effort="25" velocity="30" lower="-0.8" upper="0.8" />
  </joint>
  <joint name="RR_thigh_joint" type="revolute">
    <parent link="RR_hip" />
    <child link="RR_thigh" />
    <origin xyz="0 -0.06 0" rpy="0 0 0" />
    <axis xyz="0 1 0" />
    <limit effort="25" velocity="30" lower="-1.5" upper="3" />
  </joint>
  <joint name="RR_calf_joint" type="revolute">
    <parent link="RR_thigh" />
    <child link="RR_calf" />
    <origin xyz="0 0 -0.2" rpy="0 0 0" />
    <axis xyz="0 1 0" />
    <limit effort="35" velocity="20" lower="-2.7" upper="-0.5" />
  </joint>
  <joint name="RR_foot_joint" type="fixed">
    <parent link="RR_calf" />
    <child link="RR_foot" />
    <origin xyz="0 0 -0.2" rpy="0 0 0" />
  </joint>
  <taming_keyframe name="home">
    <at joint="floating_base" q="0 0 0.2986826837389 1 0 0 0" />
    <at joint="FL_hip_joint" q="0" />
    <at joint="FL_thigh_joint" q="0.8" />
    <at joint="FL_calf_joint" q="-1.6" />
    <at joint="FR_hip_joint" q="0" />
    <at joint="FR_thigh_joint" q="0.8" />
    <at joint="FR_calf_joint" q="-1.6" />
    <at joint="RL_hip_joint" q="0" />
    <at joint="RL_thigh_joint" q="0.8" />
    <at joint="RL_calf_joint" q="-1.6" />
    <at joint="RR_hip_joint" q="0" />
    <at joint="RR_thigh_joint" q="0.8" />
    <at joint="RR_calf_joint" q="-1.6" />
  </taming_keyframe>
</robot>
