<?xml version="1.0" encoding="utf-8"?>
<!-- A free box in weightlessness, with three different moments of inertia. The middle one is about y. -->
<robot name="brick">
  <taming_gravity xyz="0 0 0" />
  <link name="world" />
  <link name="brick">
    <inertial>
      <mass value="1" />
      <inertia ixx="0.003542" ixy="0" ixz="0" iyy="0.007708" iyz="0" izz="0.01083" />
    </inertial>
    <visual>
      <geometry><box size="0.3 0.2 0.05" /></geometry>
      <material name="rgba 0.9 0.55 0.2 1"><color rgba="0.9 0.55 0.2 1" /></material>
    </visual>
    <collision>
      <geometry><box size="0.3 0.2 0.05" /></geometry>
    </collision>
  </link>
  <joint name="free" type="floating">
    <parent link="world" />
    <child link="brick" />
    <taming_floats />
    <axis xyz="0 0 1" />
    <limit effort="0" velocity="0" />
  </joint>
</robot>
