<?xml version="1.0"?>
<!-- Gymnasium's Pendulum-v1: a thin uniform rod of 1 kg and 1 m, upright at angle 0. -->
<robot name="pendulum">
  <link name="stand">
    <inertial>
      <mass value="0"/>
      <inertia ixx="0" ixy="0" ixz="0" iyy="0" iyz="0" izz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0.1 0.6"/>
      <geometry><box size="0.06 0.06 1.26"/></geometry>
      <material name="grey"><color rgba="0.35 0.35 0.35 1"/></material>
    </visual>
  </link>
  <link name="rod">
    <inertial>
      <origin xyz="0 0 0.5"/>
      <mass value="1"/>
      <inertia ixx="0.0833333333" ixy="0" ixz="0" iyy="0.0833333333" iyz="0" izz="0.0001"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.5"/>
      <geometry><cylinder radius="0.04" length="1"/></geometry>
      <material name="red"><color rgba="0.8 0.3 0.3 1"/></material>
    </visual>
  </link>
  <joint name="hinge" type="continuous">
    <parent link="stand"/>
    <child link="rod"/>
    <origin xyz="0 0 1.2"/>
    <axis xyz="0 -1 0"/>
    <limit effort="2" velocity="8"/>
  </joint>
</robot>
