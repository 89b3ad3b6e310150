"""Let a planner learn in its simulator, with no ROS. A long run is saved as it goes."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from time import monotonic

from lookahead_planner.episodes import Episode, GymEpisode
from lookahead_planner.errors import LookaheadError
from lookahead_planner.learning.transitions import FIRST_SEED
from lookahead_planner.model import Model, Progress
from lookahead_planner.model_file.file import load_model, save_model
from lookahead_planner.planner import Planner
from lookahead_planner.simulators import make_simulator
from lookahead_planner.tasks.environments import Ending
from lookahead_planner.tasks.gym import GymTask

STEPS = 10_000
# A checkpoint is written after this many seconds, or this many times as long as the last one took.
CHECKPOINT_SECONDS, CHECKPOINT_SPACING = 2.0, 50
LATEST_RETURNS = 5


def practise(planner: Planner, episode: Episode, steps: int) -> None:
    """Act and observe for this many steps. An environment is reset whenever it ends."""
    for _ in range(steps):
        gym = episode if isinstance(episode, GymEpisode) else None
        if gym and gym.ended:
            gym.step(None)
            planner.reset()
        state, action = episode.state, planner.act(episode.state)
        reward = episode.step(action)
        terminated = bool(gym and gym.ending == Ending.TERMINATED)
        planner.observe(state, action, episode.state, reward, terminated)


class Practice:
    """A run in an environment, which goes on from its `checkpoint` if there is one.

    That is a model file like any other, which also holds the run's `progress`.
    """

    def __init__(self, task: GymTask, seed: int, checkpoint: Path) -> None:
        self.checkpoint, self.progress = checkpoint, Progress(seed)
        resumed = os.path.lexists(checkpoint)
        if resumed:
            self.progress = _progress_in(checkpoint, task, seed)
        self.planner = Planner.load(task, checkpoint if resumed else None, learn=True, seed=seed)

    def run(self, steps: int, engine: str = "") -> Iterator[Progress]:
        """Until it has taken this many steps in all. It yields after each."""
        planner, first = self.planner, self.progress
        due = monotonic() + CHECKPOINT_SECONDS
        with closing(make_simulator(planner.task, engine)) as env:
            seed, left = FIRST_SEED + first.seed + (first.steps << 64), steps - first.steps
            episode = GymEpisode(env, planner.task, seed, left)
            for done in range(first.steps + 1, steps + 1):
                practise(planner, episode, 1)
                latest = (*first.returns, *episode.returns[-LATEST_RETURNS:])[-LATEST_RETURNS:]
                episodes = first.episodes + len(episode.returns)
                self.progress = Progress(first.seed, done, episodes, latest)
                if (now := monotonic()) >= due:
                    self._save()
                    due = now + max(CHECKPOINT_SECONDS, CHECKPOINT_SPACING * (monotonic() - now))
                yield self.progress

    def _save(self) -> None:
        learner = self.planner.learner
        if learner and not learner.model.blank:
            model = learner.result(self.planner.task, polish=False)
            save_model(replace(model, progress=self.progress), self.checkpoint, overwrite=True)


def _progress_in(checkpoint: Path, task: GymTask, seed: int) -> Progress:
    advice = "to start afresh, move that file away or name another --out"
    try:
        model = load_model(checkpoint, task)
    except LookaheadError as error:
        raise LookaheadError(f"cannot resume: {error}; {advice}") from None
    if not (isinstance(model, Model) and model.progress):
        raise LookaheadError(f"{checkpoint} is not a run's checkpoint; {advice}")
    if model.progress.seed != seed:
        raise LookaheadError(
            f"{checkpoint} is of an unfinished run; pass --seed {model.progress.seed} to resume "
            f"it or, {advice}"
        )
    return model.progress
