<?xml version="1.0"?>
<!-- Two rods in a vertical plane, of 1 kg and 0.5 m, and 0.6 kg and 0.4 m. They hang at angle 0. -->
<robot name="two_link">
  <link name="stand">
    <visual>
      <origin xyz="0 0.1 0.55"/>
      <geometry><box size="0.06 0.06 1.16"/></geometry>
      <material name="grey"><color rgba="0.35 0.35 0.35 1"/></material>
    </visual>
  </link>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 -0.25"/>
      <mass value="1"/>
      <inertia ixx="0.020833" ixy="0" ixz="0" iyy="0.020833" iyz="0" izz="0.0001"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.25"/>
      <geometry><cylinder radius="0.025" length="0.5"/></geometry>
      <material name="blue"><color rgba="0.3 0.45 0.8 1"/></material>
    </visual>
  </link>
  <link name="forearm">
    <inertial>
      <origin xyz="0 0 -0.2"/>
      <mass value="0.6"/>
      <inertia ixx="0.008" ixy="0" ixz="0" iyy="0.008" iyz="0" izz="0.0001"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.2"/>
      <geometry><cylinder radius="0.025" length="0.4"/></geometry>
      <material name="red"><color rgba="0.8 0.3 0.3 1"/></material>
    </visual>
  </link>
  <joint name="shoulder" type="revolute">
    <parent link="stand"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 1.1"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-2.6" upper="2.6" effort="12" velocity="6"/>
    <dynamics damping="0.05"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0 -0.05 -0.5"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-2.6" upper="2.6" effort="4" velocity="6"/>
    <dynamics damping="0.02"/>
  </joint>
</robot>
