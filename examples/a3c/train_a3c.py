"""Trains batched A3C on an Atari game, or with --quick on CartPole."""

import argparse
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

import gymnasium
import numpy as np
import torch
from torch import nn

import stoker
from actor_critic import ScreenNetwork, VectorNetwork, actor_critic_step
from actors import Actors
from simulators import Simulator, State, atari, choices_in, episode_score
from stoker.torch import TorchLearner, default_device, load_weights


@dataclass(frozen=True)
class Recipe:
    simulator: Callable[[str], Simulator]
    actors: int
    batch_size: int
    steps: int
    steps_per_epoch: int
    rates: dict[float, float]  # Each holds from its epoch on.
    entropy_weights: dict[float, float]
    evaluation_epsilon: float
    evaluation_moves: int
    validation_episodes: int
    test_episodes: int


ATARI = Recipe(
    simulator=atari,
    actors=48,
    batch_size=128,
    steps=6_000_000,
    steps_per_epoch=6_000,
    rates={0: 1e-3, 20: 3e-4, 120: 1e-4},
    entropy_weights={0: 0.01, 80: 0.005},
    evaluation_epsilon=0.01,  # A wholly greedy policy may never serve the next ball.
    evaluation_moves=60_000,
    validation_episodes=10,
    test_episodes=50,
)
QUICK = Recipe(
    simulator=gymnasium.make,
    actors=16,
    batch_size=64,
    steps=3_000,
    steps_per_epoch=200,
    rates={0: 2e-3, 10: 5e-4},
    entropy_weights={0: 0.01},
    evaluation_epsilon=0,
    evaluation_moves=500,
    validation_episodes=20,
    test_episodes=100,
)


def make_network(simulator: Simulator) -> nn.Module:
    example, actions = simulator.observation_space.sample(), choices_in(simulator)
    return VectorNetwork(len(example), actions) if example.ndim == 1 else ScreenNetwork(actions)


@torch.no_grad()
def mean_score(
    network: nn.Module, game: str, recipe: Recipe, seeds: range, epsilon: float
) -> float:
    """Of the likeliest actions, with a share `epsilon` of random ones."""
    rng, device = np.random.default_rng(seeds.start), default_device()

    def choose(state: State) -> int:
        if rng.random() < epsilon:
            return int(rng.integers(choices_in(simulator)))
        logits, _ = network(torch.as_tensor(state, device=device)[None])
        return int(logits.argmax())

    with closing(recipe.simulator(game)) as simulator:
        limit = recipe.evaluation_moves
        return fmean(episode_score(simulator, choose, seed, limit) for seed in seeds)


def validate(network: nn.Module, game: str, recipe: Recipe, run: stoker.Run) -> None:
    seeds = range(recipe.validation_episodes)
    run.log("val/return", mean_score(network, game, recipe, seeds, recipe.evaluation_epsilon))


def train(network: nn.Module, actors: Actors, recipe: Recipe, options: argparse.Namespace) -> None:
    entropy_weight = stoker.Variable("entropy_weight", recipe.entropy_weights[0])
    optimizer = torch.optim.Adam(network.parameters(), recipe.rates[0], eps=1e-3, fused=True)
    learner = TorchLearner(
        network,
        optimizer,
        lambda model, batch: actor_critic_step(model, batch, entropy_weight.value),
    )
    trainer = stoker.Trainer(
        learner,
        actors.flow().seed(options.seed),
        run_dir=options.run_dir,
        steps_per_epoch=recipe.steps_per_epoch,
        callbacks=[
            actors,
            entropy_weight,
            stoker.Schedule("entropy_weight", stoker.piecewise(recipe.entropy_weights)),
            stoker.Schedule("lr", stoker.piecewise(recipe.rates)),
            stoker.Periodic(partial(validate, network, options.game, recipe)),
            stoker.KeepBest("val/return", mode="max"),
        ],
    )
    trainer.fit(steps=recipe.steps)


def print_results(actors: Actors, recipe: Recipe, options: argparse.Namespace) -> None:
    if (served := actors.predictor.stats()).batches:
        print(f"requests per predictor batch: {served.requests / served.batches:.1f}")
    load_weights(actors.network, stoker.best_weights(options.run_dir))
    unseen = range(1_000, 1_000 + recipe.test_episodes)  # Not those that chose the best weights.
    score = partial(mean_score, actors.network, options.game, recipe, unseen)
    print(f"episodes: {len(unseen)}")
    print(f"return: {score(recipe.evaluation_epsilon):.1f}")
    print(f"random policy return: {score(epsilon=1):.1f}")


def parse_options(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", nargs="?", help="by default Breakout; with --quick, CartPole-v1")
    parser.add_argument("--quick", action="store_true", help="a small network for vector states")
    parser.add_argument("--actors", type=int, help="by default 48; with --quick, 16")
    parser.add_argument("--run-dir", type=Path, help="by default runs/a3c-GAME")
    parser.add_argument("--steps", type=int, help="stop after so many, and evaluate only briefly")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    if options.actors is not None and options.actors < 1:
        parser.error("--actors must be at least 1")
    options.game = options.game or ("CartPole-v1" if options.quick else "Breakout")
    options.run_dir = options.run_dir or Path(f"runs/a3c-{options.game}")
    return options


def main(arguments: list[str] | None = None) -> None:
    options = parse_options(arguments)
    recipe = QUICK if options.quick else ATARI
    if options.steps is not None:
        recipe = replace(
            recipe, steps=options.steps, evaluation_moves=50, validation_episodes=1, test_episodes=1
        )
    if options.quick:
        torch.set_num_threads(1)  # Threads would only slow such small layers down.
    torch.manual_seed(options.seed)
    simulators = [recipe.simulator(options.game) for _ in range(options.actors or recipe.actors)]
    network = make_network(simulators[0]).to(default_device())
    with Actors(network, simulators, batch_size=recipe.batch_size, seed=options.seed) as actors:
        train(network, actors, recipe, options)
    print_results(actors, recipe, options)


if __name__ == "__main__":
    main()
