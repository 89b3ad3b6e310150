<?xml version="1.0"?>
<!-- A cart of 1 kg on a 2.2 m rail carries a rod of 0.2 kg and 0.6 m, upright at angle 0. -->
<robot name="cartpole">
  <link name="track">
    <visual>
      <origin xyz="0 0 1"/>
      <geometry><box size="2.2 0.02 0.02"/></geometry>
      <material name="grey"><color rgba="0.35 0.35 0.35 1"/></material>
    </visual>
  </link>
  <link name="cart">
    <inertial>
      <mass value="1"/>
      <inertia ixx="0.002" ixy="0" ixz="0" iyy="0.004" iyz="0" izz="0.004"/>
    </inertial>
    <visual>
      <geometry><box size="0.2 0.1 0.1"/></geometry>
      <material name="blue"><color rgba="0.3 0.45 0.8 1"/></material>
    </visual>
  </link>
  <link name="rod">
    <inertial>
      <origin xyz="0 0 0.3"/>
      <mass value="0.2"/>
      <inertia ixx="0.006" ixy="0" ixz="0" iyy="0.006" iyz="0" izz="0.0001"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.3"/>
      <geometry><cylinder radius="0.015" length="0.6"/></geometry>
      <material name="red"><color rgba="0.8 0.3 0.3 1"/></material>
    </visual>
  </link>
  <joint name="rail" type="prismatic">
    <parent link="track"/>
    <child link="cart"/>
    <origin xyz="0 0 1"/>
    <axis xyz="1 0 0"/>
    <limit lower="-1.1" upper="1.1" effort="10" velocity="5"/>
    <dynamics damping="0.1"/>
  </joint>
  <joint name="pole" type="continuous">
    <parent link="cart"/>
    <child link="rod"/>
    <origin xyz="0 -0.07 0"/>
    <axis xyz="0 1 0"/>
    <dynamics damping="0.002"/>
  </joint>
</robot>
