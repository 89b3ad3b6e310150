# Swing Gymnasium's pendulum up and hold it there. The cost is Pendulum-v1's own.
rate: 20
interface: effort
simulator: pendulum
model: pendulum.safetensors
joints:
  hinge:
    continuous: true
    command: [-2.0, 2.0]
    goal: 0.0
    cost: {position: 1.0, velocity: 0.1, command: 0.001}
