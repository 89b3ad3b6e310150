# The shipped cart and pole, learned as a network with a value and a policy, which a peer can use too.
# lookahead train benchmarks/cartpole.yaml --out benchmarks/cartpole.safetensors --overwrite
rate: 20
interface: effort
simulation: {urdf: ../config/cartpole.urdf}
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
training: {transitions: 6000, hidden: [64, 64]}  # five minutes of exploring
