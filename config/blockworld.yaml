# Rebuild stacks of blocks to match a target image. Seed 0 is the paper's layout; others are random.
rate: 5
simulator: blockworld
model: blockworld.safetensors
steps: 100
grid:
  rows: 10
  columns: 10
  blocks: 11
  reward: overlap
