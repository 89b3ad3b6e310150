# Take the hand of PyBullet's Franka Panda from the table, round the side of a shelf, and into it.
rate: 50
interface: position
controller: trajectory
urdf: package://pybullet_data/franka_panda/panda.urdf
simulation: {lag: 0.03, payload: 1.0}  # the URDF tells of neither
model: panda.safetensors
steps: 300
joints:
  panda_joint1: &joint
    command: [-2.89, 2.89]
    position: [-2.89, 2.89]
    velocity: [-2.17, 2.17]
    acceleration: 10
    jerk: 500
    start: {position: [-0.9, -0.4]}
  panda_joint2:
    <<: *joint
    command: [-1.76, 1.76]
    position: [-1.76, 1.76]
    start: {position: [0.3, 0.6]}
  panda_joint3:
    <<: *joint
    start: {position: [-0.2, 0.2]}
  panda_joint4:
    <<: *joint
    command: [-3.07, -0.07]
    position: [-3.07, -0.07]
    start: {position: [-2.1, -1.7]}
  panda_joint5: &wrist
    <<: *joint
    velocity: [-2.61, 2.61]
    acceleration: 6  # the wrist's motors have 12 N m
    start: {position: [-0.2, 0.2]}
  panda_joint6:
    <<: *wrist
    command: [-0.01, 3.75]
    position: [-0.01, 3.75]
    start: {position: [2.2, 2.5]}
  panda_joint7:
    <<: *wrist
    start: {position: [0.0, 1.0]}
tool:
  link: panda_grasptarget  # between the fingers
  goal: {position: [0.64, 0.3, 0.38], orientation: [0.866, 0, 0.5, 0]}
obstacles:
  table: {box: [1.2, 1.4, 0.04], position: [0.3, 0, -0.02]}
  lower_shelf: {box: [0.3, 0.48, 0.02], position: [0.7, 0.3, 0.27]}
  upper_shelf: {box: [0.3, 0.48, 0.02], position: [0.7, 0.3, 0.69]}
  left_side: {box: [0.3, 0.02, 0.7], position: [0.7, 0.55, 0.35]}
  right_side: {box: [0.3, 0.02, 0.7], position: [0.7, 0.05, 0.35]}
  can: {cylinder: {radius: 0.03, length: 0.16}, position: [0.74, 0.3, 0.36]}
  bottle: {cylinder: {radius: 0.04, length: 0.3}, position: [0.45, -0.05, 0.15]}
training: {transitions: 3000}  # a minute of exploring
