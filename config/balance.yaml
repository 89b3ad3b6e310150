# Catch the pendulum from rest within 22 degrees of upright. Its motor holds 23.6 at most.
rate: 20
interface: effort
simulator: pendulum
model: pendulum.safetensors
joints:
  hinge:
    continuous: true
    command: [-2.0, 2.0]
    goal: 0.0
    tolerance: 0.0174  # 1 degree
    cost: {position: 1.0, velocity: 0.1, command: 0.001}
    start: {position: [-0.384, 0.384]}
