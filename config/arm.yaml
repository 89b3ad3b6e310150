# Move PyBullet's KUKA LBR iiwa to a goal by its seven joint velocities.
rate: 20
interface: velocity
simulation: {urdf: "package://pybullet_data/kuka_iiwa/model.urdf"}
model: arm.safetensors
joints:
  lbr_iiwa_joint_1: &twist
    command: [-1.5, 1.5]
    position: [-2.96, 2.96]
    velocity: [-2.2, 2.2]
    tolerance: 0.02
    cost: {position: 1.0, velocity: 0.1, command: 0.001}
    start: {position: [-2.5, 2.5], goal: [-2.5, 2.5]}
  lbr_iiwa_joint_2: &bend
    <<: *twist
    position: [-2.09, 2.09]
    start: {position: [-1.8, 1.8], goal: [-1.8, 1.8]}
  lbr_iiwa_joint_3: *twist
  lbr_iiwa_joint_4: *bend
  lbr_iiwa_joint_5: *twist
  lbr_iiwa_joint_6: *bend
  lbr_iiwa_joint_7: *twist
