# RealAIGym's double pendulum with a motor at the elbow: swing it up, and recover from a knock.
rate: 50
interface: effort
simulator: acrobot
urdf: double_pendulum.urdf
model: acrobot.safetensors
steps: 250
saturating_cost: 3.0  # so that the quickest way up is the cheapest
joints:
  shoulder:
    continuous: true
    velocity: [-50.0, 50.0]
    goal: 3.141592653589793
    cost: {position: 1.0, velocity: 0.02}
    start: {position: [-0.1, 0.1]}
  elbow:
    command: [-6.0, 6.0]
    continuous: true
    velocity: [-50.0, 50.0]
    goal: 0.0
    cost: {position: 0.3, velocity: 0.02, command: 0.03}
    start: {position: [-0.1, 0.1]}
planner: {horizon: 50, restarts: 16, iterations: 12}
training: {transitions: 6000}  # two minutes of exploring
