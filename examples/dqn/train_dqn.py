"""Trains DQN, Double DQN or Dueling Double DQN on an Atari game, or with --quick on CartPole."""

import argparse
import copy
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

import games
import stoker
from q_network import epsilon_greedy, q_learning_step, q_network
from replay import Player, Replay
from stoker.torch import TorchLearner, load_weights


@dataclass(frozen=True)
class Recipe:
    """A step is an update of the weights, and a move is an action in the game."""

    environment: Callable[[str], games.Environment]
    optimizer: Callable[..., torch.optim.Optimizer]
    rates: dict[float, float]  # By step, with straight lines between.
    epsilons: dict[float, float]
    steps: int
    steps_per_epoch: int
    steps_per_target: int
    batch_size: int
    capacity: int
    first_moves: int
    evaluation_epsilon: float
    evaluation_moves: int
    validation_episodes: int
    test_episodes: int
    perfect_return: float = math.inf  # The run ends once validation reaches it.


ATARI = Recipe(
    environment=games.atari,
    # The paper has 0.01 under the root, and sums over the batch. This is the nearest in torch.
    optimizer=partial(torch.optim.RMSprop, alpha=0.95, eps=0.1 / 32, centered=True),
    rates={0: 2.5e-4},
    epsilons={0: 1, 250_000: 0.1},
    steps=12_500_000,
    steps_per_epoch=62_500,
    steps_per_target=2_500,
    batch_size=32,
    capacity=1_000_000,
    first_moves=50_000,
    evaluation_epsilon=0.05,
    evaluation_moves=4_500,
    validation_episodes=30,
    test_episodes=30,
)
QUICK = Recipe(
    environment=games.plain,
    optimizer=partial(torch.optim.Adam, fused=True),
    rates={0: 2e-3, 15_000: 0},
    epsilons={0: 1, 2_500: 0.05},
    steps=15_000,
    steps_per_epoch=200,
    steps_per_target=100,
    batch_size=64,
    capacity=100_000,
    first_moves=1_000,
    evaluation_epsilon=0,
    evaluation_moves=500,
    validation_episodes=10,
    test_episodes=100,
    perfect_return=500,
)


def shortened(recipe: Recipe, steps: int) -> Recipe:
    return replace(
        recipe,
        steps=steps,
        capacity=min(recipe.capacity, 100 * steps),
        first_moves=min(recipe.first_moves, 20 * steps),
        evaluation_moves=100,
        validation_episodes=1,
        test_episodes=1,
    )


def score(network: nn.Module, game: str, recipe: Recipe, seeds: range, epsilon: float) -> float:
    with closing(recipe.environment(game)) as environment:
        rng = np.random.default_rng(seeds.start)
        policy = epsilon_greedy(network, games.action_count(environment), epsilon, rng)
        return games.mean_return(environment, policy, seeds, recipe.evaluation_moves)


def make_learner(environment: games.Environment, recipe: Recipe, variant: str) -> TorchLearner:
    shape = environment.observation_space.sample().shape
    online = q_network(shape, games.action_count(environment), dueling=variant == "dueling")
    optimizer = recipe.optimizer(online.parameters(), lr=recipe.rates[0])
    step = partial(q_learning_step, double=variant != "plain")
    # As one of the learner's models, the target network is saved and resumed too.
    return TorchLearner({"online": online, "target": copy.deepcopy(online)}, optimizer, step)


def make_trainer(
    learner: TorchLearner,
    environment: games.Environment,
    recipe: Recipe,
    options: argparse.Namespace,
) -> stoker.Trainer:
    online, target = learner.model.children()
    replay = Replay(recipe.capacity, environment.observation_space.sample())
    epsilon = stoker.Variable("epsilon", 1)

    def validate(run: stoker.Run) -> None:
        seeds = range(recipe.validation_episodes)
        mean_return = score(online, options.game, recipe, seeds, recipe.evaluation_epsilon)
        run.log("val/return", mean_return)
        if mean_return >= recipe.perfect_return:
            run.request_finish()

    def update_target(run: stoker.Run) -> None:
        target.load_state_dict(online.state_dict())

    callbacks = (
        epsilon,
        stoker.Schedule("epsilon", stoker.linear(recipe.epsilons, "steps")),
        stoker.Schedule("lr", stoker.linear(recipe.rates, "steps")),
        Player(
            environment, online, epsilon, replay, first_moves=recipe.first_moves, seed=options.seed
        ),
        stoker.Periodic(update_target, every_steps=recipe.steps_per_target),
        stoker.Periodic(validate),
        stoker.KeepBest("val/return", mode="max"),
        stoker.Checkpoint(every_epochs=0),
    )
    return stoker.Trainer(
        learner,
        replay.flow(recipe.batch_size).seed(options.seed),
        run_dir=options.run_dir,
        steps_per_epoch=recipe.steps_per_epoch,
        callbacks=callbacks,
    )


def print_results(learner: TorchLearner, recipe: Recipe, options: argparse.Namespace) -> None:
    load_weights(learner.model, stoker.best_weights(options.run_dir))
    # Validation chose these weights, so its episodes would flatter them.
    fresh = range(1_000, 1_000 + recipe.test_episodes)
    play = partial(score, learner.model.get_submodule("online"), options.game, recipe, fresh)
    print(f"episodes: {len(fresh)}")
    print(f"return: {play(epsilon=recipe.evaluation_epsilon):.1f}")
    print(f"random policy return: {play(epsilon=1):.1f}")


def parse_options(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", nargs="?", help="by default Breakout; with --quick, CartPole-v1")
    parser.add_argument("--variant", choices=["plain", "double", "dueling"], default="plain")
    parser.add_argument("--quick", action="store_true", help="a small network for vector states")
    parser.add_argument("--run-dir", type=Path, help="by default runs/dqn-GAME-VARIANT")
    parser.add_argument("--steps", type=int, help="stop after so many, and evaluate only briefly")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    options.game = options.game or ("CartPole-v1" if options.quick else "Breakout")
    options.run_dir = options.run_dir or Path(f"runs/dqn-{options.game}-{options.variant}")
    return options


def main(arguments: list[str] | None = None) -> None:
    options = parse_options(arguments)
    recipe = QUICK if options.quick else ATARI
    if options.steps is not None:
        recipe = shortened(recipe, options.steps)
    if options.quick:
        torch.set_num_threads(1)  # These layers are too small to share among threads.
    torch.manual_seed(options.seed)
    with recipe.environment(options.game) as environment:
        learner = make_learner(environment, recipe, options.variant)
        trainer = make_trainer(learner, environment, recipe, options)
        trainer.fit(steps=recipe.steps)
    print_results(learner, recipe, options)


if __name__ == "__main__":
    main()
