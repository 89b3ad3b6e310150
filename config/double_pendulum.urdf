<?xml version="1.0"?>
<!-- RealAIGym's double pendulum as a drawing might give it: the lengths are right, but the upper link
     is 24% too heavy and the lower one 23% too light. Both angles are 0 when it hangs. -->
<robot name="double_pendulum">
  <link name="stand"/>
  <link name="upper">
    <inertial>
      <origin xyz="0 0 -0.18"/>
      <mass value="0.65"/>
      <inertia ixx="0.012" ixy="0" ixz="0" iyy="0.012" iyz="0" izz="0.001"/>
    </inertial>
  </link>
  <link name="lower">
    <inertial>
      <origin xyz="0 0 -0.27"/>
      <mass value="0.48"/>
      <inertia ixx="0.006" ixy="0" ixz="0" iyy="0.006" iyz="0" izz="0.0005"/>
    </inertial>
  </link>
  <link name="tip"/>
  <joint name="shoulder" type="continuous">
    <parent link="stand"/>
    <child link="upper"/>
    <origin xyz="0 0 0.6"/>
    <axis xyz="0 1 0"/>
    <limit effort="6" velocity="50"/>
  </joint>
  <joint name="elbow" type="continuous">
    <parent link="upper"/>
    <child link="lower"/>
    <origin xyz="0 -0.02 -0.2"/>
    <axis xyz="0 1 0"/>
    <limit effort="6" velocity="50"/>
  </joint>
  <joint name="tip" type="fixed">
    <parent link="lower"/>
    <child link="tip"/>
    <origin xyz="0 0 -0.3"/>
  </joint>
</robot>
