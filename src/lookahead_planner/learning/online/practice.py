"""Let a planner learn in its simulator, with no ROS."""

from lookahead_planner.episodes import Episode, GymEpisode
from lookahead_planner.planner import Planner
from lookahead_planner.progress import Track, quietly
from lookahead_planner.tasks.environments import Ending

STEPS = 10_000


def practise(planner: Planner, episode: Episode, steps: int, track: Track = quietly) -> None:
    """Act and observe for this many steps. An environment is reset whenever it ends."""
    for _ in track(range(steps), "Learning"):
        gym = episode if isinstance(episode, GymEpisode) else None
        if gym and gym.ended:
            gym.step(None)
            planner.reset()
        state, action = episode.state, planner.act(episode.state)
        reward = episode.step(action)
        terminated = bool(gym and gym.ending == Ending.TERMINATED)
        planner.observe(state, action, episode.state, reward, terminated)
