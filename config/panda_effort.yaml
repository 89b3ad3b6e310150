# The task of `panda` under efforts: only the planner holds the arm up.
rate: 100
interface: effort
urdf: package://pybullet_data/franka_panda/panda.urdf
simulation:  # the URDF tells of none of this
  mass_error: 0.25
  delay: 0.004
  position_noise: 0.00002
  position_step: 0.00002
  velocity_noise: 0.005
  friction: {panda_joint1: 0.9, panda_joint2: 1.0, panda_joint3: 0.8, panda_joint4: 1.1,
    panda_joint5: 0.6, panda_joint6: 0.3, panda_joint7: 0.4}
  damping: {panda_joint1: 0.5, panda_joint2: 0.5, panda_joint3: 0.4, panda_joint4: 0.5,
    panda_joint5: 0.2, panda_joint6: 0.2, panda_joint7: 0.15}
  rotor: {panda_joint1: 0.6, panda_joint2: 0.6, panda_joint3: 0.45, panda_joint4: 0.45,
    panda_joint5: 0.2, panda_joint6: 0.2, panda_joint7: 0.2}
model: panda_effort.safetensors
steps: 400
joints:
  panda_joint1: &joint
    command: [-87, 87]
    position: [-2.89, 2.89]
    velocity: [-1.6, 1.6]
    acceleration: 8
    tolerance: 0.005
    start: {position: [-0.9, -0.4]}
  panda_joint2:
    <<: *joint
    position: [-1.76, 1.76]
    start: {position: [0.3, 0.6]}
  panda_joint3:
    <<: *joint
    start: {position: [-0.2, 0.2]}
  panda_joint4:
    <<: *joint
    position: [-3.07, -0.07]
    start: {position: [-2.1, -1.7]}
  panda_joint5: &wrist
    <<: *joint
    command: [-12, 12]
    start: {position: [-0.2, 0.2]}
  panda_joint6:
    <<: *wrist
    position: [-0.01, 3.75]
    start: {position: [2.2, 2.5]}
  panda_joint7:
    <<: *wrist
    start: {position: [0.0, 1.0]}
tool:
  link: panda_grasptarget  # between the fingers
  goal: {position: [0.64, 0.3, 0.38], orientation: [0.866, 0, 0.5, 0]}
  tolerance: {position: 0.002}
obstacles:
  table: {box: [1.2, 1.4, 0.04], position: [0.3, 0, -0.02]}
  lower_shelf: {box: [0.3, 0.48, 0.02], position: [0.7, 0.3, 0.27]}
  upper_shelf: {box: [0.3, 0.48, 0.02], position: [0.7, 0.3, 0.69]}
  left_side: {box: [0.3, 0.02, 0.7], position: [0.7, 0.55, 0.35]}
  right_side: {box: [0.3, 0.02, 0.7], position: [0.7, 0.05, 0.35]}
  can: {cylinder: {radius: 0.03, length: 0.16}, position: [0.74, 0.3, 0.36]}
  bottle: {cylinder: {radius: 0.04, length: 0.3}, position: [0.45, -0.05, 0.15]}
