# Move a two-link arm to a goal by its torques, and hold it there against gravity.
rate: 50
interface: effort
simulation: {urdf: two_link.urdf}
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
training: {transitions: 15000}  # five minutes of exploring
