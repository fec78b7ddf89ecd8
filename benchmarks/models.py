"""The networks that the benchmarks train. training.cpp has the same."""

import itertools

import torch
from torch import nn


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(_convolution(inputs, outputs, 3, outputs // inputs), nn.BatchNorm2d(outputs)),
            *(nn.ReLU(), _convolution(outputs, outputs, 3, 1), nn.BatchNorm2d(outputs)),
        )
        self.shortcut = nn.Identity() if inputs == outputs else _convolution(inputs, outputs, 1, 2)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.body(images) + self.shortcut(images))


def resnet20() -> nn.Module:
    widths = [16] * 4 + [32] * 3 + [64] * 3
    return nn.Sequential(
        *(_convolution(3, 16, 3, 1), nn.BatchNorm2d(16), nn.ReLU()),
        *itertools.starmap(Block, itertools.pairwise(widths)),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)),
    )


def mlp() -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
