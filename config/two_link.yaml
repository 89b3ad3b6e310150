# Move a two-link arm to a goal by its torques, and hold it there against gravity.
rate: 50
interface: effort
simulation:  # the planner knows the URDF, and none of the rest
  urdf: two_link.urdf
  mass_error: 0.25
  rotor: {shoulder: 0.02, elbow: 0.005}
  friction: {shoulder: 0.1, elbow: 0.03}
  delay: 0.004
  position_noise: 0.0001
  velocity_noise: 0.01
model: two_link.safetensors
steps: 250
joints:
  shoulder: &joint
    command: [-12.0, 12.0]
    position: [-2.5, 2.5]
    velocity: [-6.0, 6.0]
    tolerance: 0.02
    cost: {position: 1.0, velocity: 0.1, command: 1.0e-4}
    start: {position: [-2.0, 2.0], goal: [-2.0, 2.0]}
  elbow:
    <<: *joint
    command: [-4.0, 4.0]
    cost: {position: 1.0, velocity: 0.1, command: 1.0e-3}
