# Swing a Furuta pendulum up from hanging and hold it, with its arm clear of the stops.
rate: 100
interface: effort
simulation:  # the planner knows the URDF, and none of the rest
  urdf: furuta.urdf
  mass_error: 0.25
  rotor: {arm: 2.0e-5}
  friction: {arm: 5.0e-4, pole: 3.0e-5}
  delay: 0.004
  position_step: 0.003068  # 2,048 counts a turn
  velocity_noise: 0.1
model: furuta.safetensors
steps: 400
saturating_cost: 3.0
joints:
  arm:
    command: [-0.05, 0.05]
    position: [-2.3, 2.3]
    velocity: [-40.0, 40.0]
    goal: 0.0
    cost: {position: 0.5, velocity: 0.01, command: 10.0}
    start: {position: [-0.5, 0.5]}
  pole:
    continuous: true
    goal: 0.0
    cost: {position: 1.0, velocity: 0.005}
    start: {position: [3.04, 3.24]}
planner: {horizon: 70, restarts: 6, iterations: 10}
