"""The replay memory, which is the data source, and the callback that fills it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import nn

import stoker
from games import Environment, Policy, State, action_count
from q_network import epsilon_greedy

MOVES_PER_STEP = 4


class Replay:
    """A ring of the latest frames, each with the move that led to it.

    States overlap in all frames but one, so they are stacked only when they are drawn. A million
    Atari transitions then take 7 GB and not 56.
    """

    def __init__(self, capacity: int, example_state: State) -> None:
        self.capacity, self.history = capacity, len(example_state)
        self.count = 0
        self.frames = np.zeros((capacity, *example_state.shape[1:]), example_state.dtype)
        self.ages = np.zeros(capacity, np.int64)  # Moves since the episode began.
        self.actions = np.zeros(capacity, np.int64)
        self.rewards = np.zeros(capacity, np.float32)
        self.terminals = np.zeros(capacity, bool)

    def begin_episode(self, state: State) -> None:
        self._store(state, age=0)

    def add(self, action: int, reward: float, terminal: bool, next_state: State) -> None:
        slot = self.count % self.capacity
        self.actions[slot], self.rewards[slot], self.terminals[slot] = action, reward, terminal
        self._store(next_state, age=self.ages[slot - 1] + 1)

    def _store(self, state: State, age: int) -> None:
        slot = self.count % self.capacity
        self.frames[slot], self.ages[slot] = state[-1], age
        self.count += 1

    def _draw_slots(self, size: int, rng: np.random.Generator) -> State:
        # The oldest frames have lost those before them, and no move leads to an episode's first.
        oldest = max(self.count - self.capacity + self.history, 0)
        slots = np.zeros(0, np.int64)
        while len(slots) < size:
            drawn = rng.integers(oldest, self.count, size - len(slots)) % self.capacity
            slots = np.append(slots, drawn[self.ages[drawn] > 0])
        return slots

    def draw(self, size: int, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
        slots = self._draw_slots(size, rng)
        # Early in an episode its first frame is repeated, as it was for the player.
        back = np.minimum(np.arange(self.history, -1, -1), self.ages[slots, None])
        for slot, frames in zip(slots, self.frames[slots[:, None] - back], strict=True):
            yield {
                "state": frames[:-1],
                "action": self.actions[slot, ...],
                "reward": self.rewards[slot, ...],
                "terminal": self.terminals[slot, ...],
                "next_state": frames[1:],
            }

    def flow(self, batch_size: int) -> stoker.DataFlow:
        """A pass is one batch, so a resumed run has no earlier batches to draw again and drop."""
        passes = stoker.from_iterable(lambda rng: self.draw(batch_size, rng), size=batch_size)
        return passes.batch(batch_size)


class Player(stoker.Callback):
    """Fills the replay before the run, and makes a few more moves after each update."""

    def __init__(
        self,
        environment: Environment,
        network: nn.Module,
        epsilon: stoker.Variable,
        replay: Replay,
        *,
        first_moves: int,
        seed: int,
    ) -> None:
        self.environment, self.network, self.epsilon = environment, network, epsilon
        self.replay, self.first_moves, self.seed = replay, first_moves, seed

    def before_run(self, run: stoker.Run) -> None:
        self.start(run.progress.step)

    def start(self, step: int) -> None:
        # The step is in the seed, so that a resumed run does not play the first games again.
        self.rng = np.random.default_rng([self.seed, step])
        self._begin_episode(seed=int(self.rng.integers(2**31)))
        self.play(self.first_moves)

    def after_step(self, run: stoker.Run) -> None:
        self.play(MOVES_PER_STEP)

    def play(self, moves: int) -> None:
        actions = action_count(self.environment)
        policy = epsilon_greedy(self.network, actions, self.epsilon.value, self.rng)
        for _ in range(moves):
            self._move(policy)

    def _begin_episode(self, seed: int | None = None) -> None:
        self.latest_state, info = self.environment.reset(seed=seed)
        self.lives = info.get("lives", 0)
        self.replay.begin_episode(self.latest_state)

    def _move(self, policy: Policy) -> None:
        action = policy(self.latest_state)
        self.latest_state, reward, terminated, truncated, info = self.environment.step(action)
        lives_before, self.lives = self.lives, info.get("lives", 0)
        # A lost life ends the return, as in the paper. A time limit does not: the state has worth.
        terminal = terminated or self.lives < lives_before
        self.replay.add(action, min(max(float(reward), -1), 1), terminal, self.latest_state)
        if terminated or truncated:
            self._begin_episode()
