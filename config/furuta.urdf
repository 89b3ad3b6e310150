<?xml version="1.0"?>
<!-- A Furuta pendulum of desktop size: an arm of 95 g and 85 mm turns about the vertical, and carries
     a rod of 24 g and 129 mm, upright at angle 0. -->
<robot name="furuta">
  <link name="housing">
    <visual>
      <origin xyz="0 0 0.09"/>
      <geometry><box size="0.1 0.1 0.18"/></geometry>
      <material name="grey"><color rgba="0.35 0.35 0.35 1"/></material>
    </visual>
  </link>
  <link name="boom">
    <inertial>
      <origin xyz="0.0425 0 0"/>
      <mass value="0.095"/>
      <inertia ixx="1.2e-6" ixy="0" ixz="0" iyy="5.8e-5" iyz="0" izz="5.8e-5"/>
    </inertial>
    <visual>
      <origin xyz="0.0425 0 0"/>
      <geometry><box size="0.085 0.01 0.01"/></geometry>
      <material name="blue"><color rgba="0.3 0.45 0.8 1"/></material>
    </visual>
  </link>
  <link name="rod">
    <inertial>
      <origin xyz="0 0 0.0645"/>
      <mass value="0.024"/>
      <inertia ixx="3.34e-5" ixy="0" ixz="0" iyy="3.34e-5" iyz="0" izz="3e-7"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.0645"/>
      <geometry><cylinder radius="0.005" length="0.129"/></geometry>
      <material name="red"><color rgba="0.8 0.3 0.3 1"/></material>
    </visual>
  </link>
  <joint name="arm" type="revolute">
    <parent link="housing"/>
    <child link="boom"/>
    <origin xyz="0 0 0.19"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.35" upper="2.35" effort="0.05" velocity="40"/>
    <dynamics damping="0.0005"/>
  </joint>
  <joint name="pole" type="continuous">
    <parent link="boom"/>
    <child link="rod"/>
    <origin xyz="0.085 0 0"/>
    <axis xyz="1 0 0"/>
    <dynamics damping="0.00002"/>
  </joint>
</robot>
