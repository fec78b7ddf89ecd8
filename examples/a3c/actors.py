"""Threads that play through one batching predictor, and whose moves are the training data."""

import copy
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Self

import numpy as np
from torch import Tensor, nn

import stoker
from simulators import Simulator, State
from stoker.torch import TorchModel

DISCOUNT = 0.99
HORIZON = 5

Fields = dict[str, Any]


def with_returns(moves: list[Fields], value_after: float) -> list[Fields]:
    """Gives each move the discounted rewards from it on, and then the critic's guess."""
    total = value_after
    for move in reversed(moves):
        total = move["reward"] + DISCOUNT * total
        move["return"] = np.float32(total)
    return moves


def play_episode(
    simulator: Simulator, ask: Callable[[State], Fields], rng: np.random.Generator
) -> Iterator[Fields]:
    state, _ = simulator.reset(seed=int(rng.integers(2**31)))
    moves: list[Fields] = []
    terminated = truncated = False
    while not (terminated or truncated):
        answer = ask(state)
        if len(moves) == HORIZON:
            yield from with_returns(moves, answer["value"])
            moves = []
        action = rng.choice(len(answer["policy"]), p=answer["policy"])
        move = {"state": state, "action": action, "probability": answer["policy"][action]}
        state, reward, terminated, truncated, _ = simulator.step(action)
        moves.append({**move, "reward": min(max(float(reward), -1.0), 1.0)})
    # A time limit ends the episode, but the state that it stopped in still has worth.
    yield from with_returns(moves, 0 if terminated else ask(state)["value"])


def policy_and_value(network: nn.Module, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    logits, values = network(batch["state"])
    return {"policy": logits.softmax(1), "value": values}


class Actors(stoker.Callback):
    """Both the Trainer's source and a callback. Leaving its `with` block ends the threads."""

    def __init__(
        self, network: nn.Module, simulators: list[Simulator], *, batch_size: int, seed: int
    ) -> None:
        self.network, self.simulators = network, simulators
        self.batch_size, self.seed = batch_size, seed
        # The predictor's thread needs a copy, since the optimizer changes weights in place.
        self.model = TorchModel(copy.deepcopy(network).eval(), policy_and_value)
        self.model_lock = threading.Lock()
        self.predictor = stoker.Predictor(self._predict, max_batch_size=min(16, len(simulators)))
        # A short queue holds the actors back, so that their moves are not stale when they are used.
        self.moves: queue.Queue[Fields | Exception] = queue.Queue(batch_size)
        self.stopping = threading.Event()
        self.threads: list[threading.Thread] = []

    def flow(self) -> stoker.DataFlow:
        """A pass is one batch, so a resumed run has no earlier batches to play again and drop."""
        passes = stoker.from_iterable(self._take_batch, size=self.batch_size)
        return passes.batch(self.batch_size)

    def before_run(self, run: stoker.Run) -> None:
        self._share_weights()  # A resumed run has loaded its weights by now.
        for index, simulator in enumerate(self.simulators):
            rng = np.random.default_rng([self.seed, run.progress.step, index])
            self.threads.append(threading.Thread(target=self._act, args=(simulator, rng)))
            self.threads[-1].start()

    def after_step(self, run: stoker.Run) -> None:
        self._share_weights()

    def _share_weights(self) -> None:
        with self.model_lock:
            self.model.module.load_state_dict(self.network.state_dict())

    def _predict(self, batch: Fields) -> Any:
        with self.model_lock:
            return self.model(batch)

    def _ask(self, state: State) -> Fields:
        return self.predictor.submit({"state": state}).result()

    def _act(self, simulator: Simulator, rng: np.random.Generator) -> None:
        try:
            while True:
                for move in play_episode(simulator, self._ask, rng):
                    if self.stopping.is_set():
                        return
                    self.moves.put(move)
        except Exception as error:  # It must end the run, and not just this thread.
            self.moves.put(error)

    def _take_batch(self) -> Iterator[Fields]:
        for _ in range(self.batch_size):
            move = self.moves.get()
            if isinstance(move, Exception):
                raise move
            yield move

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.stopping.set()
        while any(thread.is_alive() for thread in self.threads):
            with suppress(queue.Empty):  # Actors that wait for room must get it, to see the event.
                self.moves.get(timeout=0.01)
        self.predictor.close()
        for simulator in self.simulators:
            simulator.close()
