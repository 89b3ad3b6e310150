# Swing a pole up from hanging by pushing its cart, and hold it at the middle of a short rail.
rate: 20
interface: effort
simulation:  # the planner knows the URDF, and none of the rest
  urdf: cartpole.urdf
  mass_error: 0.25
  rotor: {rail: 0.1}
  friction: {rail: 0.2, pole: 0.001}
  delay: 0.004
  position_noise: 0.001
  velocity_noise: 0.02
model: cartpole.safetensors
joints:
  rail:
    command: [-10.0, 10.0]
    position: [-1.0, 1.0]
    goal: 0.0
    tolerance: 0.05
    cost: {position: 1.0, velocity: 0.05, command: 0.002}
    start: {position: [-0.3, 0.3]}
  pole:
    continuous: true
    goal: 0.0
    cost: {position: 1.0, velocity: 0.02}
    start: {position: [2.84, 3.44], velocity: [-0.5, 0.5]}
planner: {horizon: 40, restarts: 8}
