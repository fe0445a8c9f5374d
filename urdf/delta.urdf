<?xml version="1.0" encoding="utf-8"?>
<!-- A delta robot. Each parallelogram is one rod on a universal joint, and three passive
     sliders keep the effector level, as the parallelograms would. -->
<robot name="delta">
  <link name="base">
    <visual>
      <origin xyz="0 0 0.03" rpy="0 0 0" />
      <geometry><cylinder radius="0.17" length="0.02" /></geometry>
      <material name="rgba 0.25 0.27 0.3 1"><color rgba="0.25 0.27 0.3 1" /></material>
    </visual>
  </link>
  <link name="arm_1">
    <inertial>
      <origin xyz="0.1 0 0" rpy="0 0 0" />
      <mass value="0.25" />
      <inertia ixx="1.8e-05" ixy="0" ixz="0" iyy="0.0008423" iyz="0" izz="0.0008423" />
    </inertial>
    <visual>
      <origin xyz="0.1 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
      <material name="rgba 0.25 0.5 0.75 1"><color rgba="0.25 0.5 0.75 1" /></material>
    </visual>
    <collision>
      <origin xyz="0.1 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
    </collision>
  </link>
  <link name="elbow_1" />
  <link name="rod_1">
    <inertial>
      <origin xyz="0.225 0 0" rpy="0 0 0" />
      <mass value="0.12" />
      <inertia ixx="2.16e-06" ixy="0" ixz="0" iyy="0.002026" iyz="0" izz="0.002026" />
    </inertial>
    <visual>
      <origin xyz="0.225 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.006" length="0.45" /></geometry>
      <material name="rgba 0.75 0.77 0.8 1"><color rgba="0.75 0.77 0.8 1" /></material>
    </visual>
    <collision>
      <origin xyz="0.225 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.006" length="0.45" /></geometry>
    </collision>
  </link>
  <link name="arm_2">
    <inertial>
      <origin xyz="0.1 0 0" rpy="0 0 0" />
      <mass value="0.25" />
      <inertia ixx="1.8e-05" ixy="0" ixz="0" iyy="0.0008423" iyz="0" izz="0.0008423" />
    </inertial>
    <visual>
      <origin xyz="0.1 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
      <material name="rgba 0.25 0.5 0.75 1"><color rgba="0.25 0.5 0.75 1" /></material>
    </visual>
    <collision>
      <origin xyz="0.1 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
    </collision>
  </link>
  <link name="elbow_2" />
  <link name="rod_2">
    <inertial>
      <origin xyz="0.225 0 0" rpy="0 0 0" />
      <mass value="0.12" />
      <inertia ixx="2.16e-06" ixy="0" ixz="0" iyy="0.002026" iyz="0" izz="0.002026" />
    </inertial>
    <visual>
      <origin xyz="0.225 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.006" length="0.45" /></geometry>
      <material name="rgba 0.75 0.77 0.8 1"><color rgba="0.75 0.77 0.8 1" /></material>
    </visual>
    <collision>
      <origin xyz="0.225 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.006" length="0.45" /></geometry>
    </collision>
  </link>
  <link name="arm_3">
    <inertial>
      <origin xyz="0.1 0 0" rpy="0 0 0" />
      <mass value="0.25" />
      <inertia ixx="1.8e-05" ixy="0" ixz="0" iyy="0.0008423" iyz="0" izz="0.0008423" />
    </inertial>
    <visual>
      <origin xyz="0.1 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
      <material name="rgba 0.25 0.5 0.75 1"><color rgba="0.25 0.5 0.75 1" /></material>
    </visual>
    <collision>
      <origin xyz="0.1 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.012" length="0.2" /></geometry>
    </collision>
  </link>
  <link name="elbow_3" />
  <link name="rod_3">
    <inertial>
      <origin xyz="0.225 0 0" rpy="0 0 0" />
      <mass value="0.12" />
      <inertia ixx="2.16e-06" ixy="0" ixz="0" iyy="0.002026" iyz="0" izz="0.002026" />
    </inertial>
    <visual>
      <origin xyz="0.225 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.006" length="0.45" /></geometry>
      <material name="rgba 0.75 0.77 0.8 1"><color rgba="0.75 0.77 0.8 1" /></material>
    </visual>
    <collision>
      <origin xyz="0.225 0 0" rpy="0 1.5707963267948966 0" />
      <geometry><cylinder radius="0.006" length="0.45" /></geometry>
    </collision>
  </link>
  <link name="slide_x" />
  <link name="slide_y" />
  <link name="effector">
    <inertial>
      <mass value="0.3" />
      <inertia ixx="0.0002" ixy="0" ixz="0" iyy="0.0002" iyz="0" izz="0.000375" />
    </inertial>
    <visual>
      <geometry><cylinder radius="0.05" length="0.015" /></geometry>
      <material name="rgba 0.9 0.55 0.2 1"><color rgba="0.9 0.55 0.2 1" /></material>
    </visual>
    <collision>
      <geometry><cylinder radius="0.05" length="0.015" /></geometry>
    </collision>
  </link>
  <joint name="motor_1" type="revolute">
    <parent link="base" />
    <child link="arm_1" />
    <origin xyz="0.15 0 0" rpy="0 0 0" />
    <axis xyz="0 1 0" />
    <limit effort="15" velocity="15" lower="-0.8" upper="1.5" />
  </joint>
  <joint name="elbow_1_pitch" type="continuous">
    <parent link="arm_1" />
    <child link="elbow_1" />
    <origin xyz="0.2 0 0" rpy="0 0 0" />
    <taming_actuated value="0" />
    <axis xyz="0 1 0" />
    <limit effort="0" velocity="0" />
  </joint>
  <joint name="elbow_1_yaw" type="continuous">
    <parent link="elbow_1" />
    <child link="rod_1" />
    <taming_actuated value="0" />
    <axis xyz="0 0 1" />
    <limit effort="0" velocity="0" />
  </joint>
  <joint name="motor_2" type="revolute">
    <parent link="base" />
    <child link="arm_2" />
    <origin xyz="-0.075 0.129903810567666 0" rpy="0 0 2.0943951023931953" />
    <axis xyz="0 1 0" />
    <limit effort="15" velocity="15" lower="-0.8" upper="1.5" />
  </joint>
  <joint name="elbow_2_pitch" type="continuous">
    <parent link="arm_2" />
    <child link="elbow_2" />
    <origin xyz="0.2 0 0" rpy="0 0 0" />
    <taming_actuated value="0" />
    <axis xyz="0 1 0" />
    <limit effort="0" velocity="0" />
  </joint>
  <joint name="elbow_2_yaw" type="continuous">
    <parent link="elbow_2" />
    <child link="rod_2" />
    <taming_actuated value="0" />
    <axis xyz="0 0 1" />
    <limit effort="0" velocity="0" />
  </joint>
  <joint name="motor_3" type="revolute">
    <parent link="base" />
    <child link="arm_3" />
    <origin xyz="-0.075 -0.129903810567666 0" rpy="0 0 -2.0943951023931953" />
    <axis xyz="0 1 0" />
    <limit effort="15" velocity="15" lower="-0.8" upper="1.5" />
  </joint>
  <joint name="elbow_3_pitch" type="continuous">
    <parent link="arm_3" />
    <child link="elbow_3" />
    <origin xyz="0.2 0 0" rpy="0 0 0" />
    <taming_actuated value="0" />
    <axis xyz="0 1 0" />
    <limit effort="0" velocity="0" />
  </joint>
  <joint name="elbow_3_yaw" type="continuous">
    <parent link="elbow_3" />
    <child link="rod_3" />
    <taming_actuated value="0" />
    <axis xyz="0 0 1" />
    <limit effort="0" velocity="0" />
  </joint>
  <joint name="effector_x" type="prismatic">
    <parent link="base" />
    <child link="slide_x" />
    <taming_actuated value="0" />
    <axis xyz="1 0 0" />
    <limit effort="0" velocity="0" lower="-1e+16" upper="1e+16" />
  </joint>
  <joint name="effector_y" type="prismatic">
    <parent link="slide_x" />
    <child link="slide_y" />
    <taming_actuated value="0" />
    <axis xyz="0 1 0" />
    <limit effort="0" velocity="0" lower="-1e+16" upper="1e+16" />
  </joint>
  <joint name="effector_z" type="prismatic">
    <parent link="slide_y" />
    <child link="effector" />
    <taming_actuated value="0" />
    <axis xyz="0 0 1" />
    <limit effort="0" velocity="0" lower="-1e+16" upper="1e+16" />
  </joint>
  <loop_joint name="wrist_1" type="spherical">
    <link1 link="rod_1" xyz="0.45 0 0" rpy="0 0 0" />
    <link2 link="effector" xyz="0.05 0 0" rpy="0 0 0" />
  </loop_joint>
  <loop_joint name="wrist_2" type="spherical">
    <link1 link="rod_2" xyz="0.45 0 0" rpy="0 0 0" />
    <link2 link="effector" xyz="-0.025 0.043301270189222 0" rpy="0 0 0" />
  </loop_joint>
  <loop_joint name="wrist_3" type="spherical">
    <link1 link="rod_3" xyz="0.45 0 0" rpy="0 0 0" />
    <link2 link="effector" xyz="-0.025 -0.043301270189222 0" rpy="0 0 0" />
  </loop_joint>
  <taming_keyframe name="home">
    <at joint="motor_1" q="0.3" />
    <at joint="elbow_1_pitch" q="1.9741986808333" />
    <at joint="elbow_1_yaw" q="0" />
    <at joint="motor_2" q="0.3" />
    <at joint="elbow_2_pitch" q="1.9741986808333" />
    <at joint="elbow_2_yaw" q="0" />
    <at joint="motor_3" q="0.3" />
    <at joint="elbow_3_pitch" q="1.9741986808333" />
    <at joint="elbow_3_yaw" q="0" />
    <at joint="effector_x" q="0" />
    <at joint="effector_y" q="0" />
    <at joint="effector_z" q="-0.4022946999126" />
  </taming_keyframe>
</robot>
