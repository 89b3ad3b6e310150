# The shipped two-link arm, learned as a network, which a peer can use too.
# lookahead train benchmarks/two_link.yaml --out benchmarks/two_link.safetensors --overwrite
rate: 50
interface: effort
simulation: {urdf: ../config/two_link.urdf}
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
training: {transitions: 15000, hidden: [64, 64]}  # five minutes of exploring
