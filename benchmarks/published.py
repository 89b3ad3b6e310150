"""Mean returns on DMControl that their authors published, at `STEPS` of the environment.

TD-MPC2: Hansen, Su and Wang (2024), github.com/nicklashansen/tdmpc2, `results/`.
BMPC: Wang, Guo, Wang, Qian and Lan (2025), github.com/wertyuilife2/bmpc, `results/`.
"""

STEPS = (0, 100_000, 200_000, 300_000)
CURVES = {
    "TD-MPC2": {
        "cartpole-swingup": (3, 839, 872, 874),
        "acrobot-swingup": (5, 179, 296, 347),
        "reacher-hard": (16, 414, 871, 916),
        "ball_in_cup-catch": (0, 981, 977, 978),
        "finger-spin": (0, 948, 974, 981),
        "cheetah-run": (6, 519, 614, 591),
        "walker-walk": (28, 962, 973, 977),
        "hopper-stand": (2, 28, 262, 788),
        "pendulum-swingup": (0, 724, 825, 822),
    },
    "BMPC": {
        "cartpole-swingup": (104, 770, 875, 878),
        "acrobot-swingup": (5, 204, 242, 385),
        "reacher-hard": (7, 649, 860, 895),
        "ball_in_cup-catch": (74, 939, 981, 981),
        "finger-spin": (0, 944, 982, 982),
        "cheetah-run": (8, 506, 611, 724),
        "walker-walk": (31, 962, 973, 977),
        "hopper-stand": (2, 213, 872, 908),
        "pendulum-swingup": (2, 795, 841, 839),
    },
}
# The best at 100,000 steps of those two, MR.Q, SimbaV2 and BRO.
BEST = {
    "cartpole-swingup": 880,
    "acrobot-swingup": 204,
    "reacher-hard": 890,
    "ball_in_cup-catch": 981,
    "finger-spin": 979,
    "cheetah-run": 648,
    "walker-walk": 963,
}
