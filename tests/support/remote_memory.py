"""A training run whose "memory://" is that of the process which started it."""

import sys
import threading
from multiprocessing.connection import Connection

import torch
from helpers import timeless

import stoker
from stoker import image
from stoker.torch import TorchLearner


def train(run_dir):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Dropout(0.1), torch.nn.Linear(192, 3))

    def step(model, batch):
        return torch.nn.functional.cross_entropy(model(batch["image"]), batch["label"])

    flow = stoker.open("memory://killed/data.stk").seed(1).shuffle()
    history = stoker.Trainer(
        TorchLearner(model, torch.optim.Adam(model.parameters()), step),
        flow.map(image.RandomCrop(8), image.ToTensor()).batch(4),
        run_dir=run_dir,
        callbacks=[stoker.Checkpoint(every_steps=2)],
        quiet=True,
    ).fit(epochs=4)
    return timeless(history), [one.tolist() for one in model.parameters()]


def serve(connection, puts):
    """Returns, without an answer, at that many calls of `put`."""
    files = stoker.file_system_of("memory://")
    while puts > 0:
        method, *arguments = connection.recv()
        result = getattr(files, method)(*arguments)
        puts -= method == "put"
        if puts > 0:
            connection.send(
                (result.size, result.modified) if method == "stat" and result else result
            )


class Client:
    def __init__(self, connection):
        self.connection, self.lock = connection, threading.Lock()

    def ask(self, *call):
        with self.lock:
            self.connection.send(call)
            return self.connection.recv()

    def stat(self, uri):
        return stoker.FileStatus(*found) if (found := self.ask("stat", uri)) else None

    def read(self, uri, offset, size):
        return self.ask("read", uri, offset, size)

    def put(self, uri, contents):
        self.ask("put", uri, contents)

    def list(self, uri):
        return self.ask("list", uri)

    def remove(self, uri):
        self.ask("remove", uri)


if __name__ == "__main__":
    stoker.mount("memory://", Client(Connection(int(sys.argv[1]))))
    train("memory://killed/run")
