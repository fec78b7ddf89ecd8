"""Trains under another library on the device, whole and from a checkpoint in mid-epoch.

Each library keeps global state, and so gets a process. Usage: device_trainers.py LIBRARY FOLDER
"""

import sys
from pathlib import Path

import torch
from on_device import DEVICE, keep_busy
from torch import nn

import stoker
from stoker.torch import for_accelerate, for_lightning, for_transformers

EPOCHS, SAVED_STEP = 2, 3
# Batches of them are large enough to be copied ahead. A row is filled with its number.
ROWS = torch.arange(22.0).unsqueeze(1).repeat(1, 100_000)


def flow():
    return stoker.from_items({"x": ROWS, "labels": torch.arange(22) % 2}).shuffle().batch(4)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.3), nn.Linear(8, 2))
        self.seen = []

    def forward(self, x, labels):
        assert x.device.type == DEVICE.type
        keep_busy()
        self.seen.append(torch.stack(x.aminmax(dim=1)))
        return {"loss": nn.functional.cross_entropy(self.layers(x[:, -3:] / 20), labels)}


def in_lightning(network, folder, resumes):
    import lightning
    from lightning.pytorch.plugins.environments import LightningEnvironment

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = network

        def training_step(self, batch):
            return self.network(**batch)["loss"]

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters(), 0.01)

    saving = lightning.pytorch.callbacks.ModelCheckpoint(
        folder, "{step}", every_n_train_steps=SAVED_STEP, save_top_k=-1
    )
    # Or Lightning starts MPI to look for a cluster, if mpi4py is installed.
    alone = LightningEnvironment()
    trainer = lightning.Trainer(
        devices=1, max_epochs=EPOCHS, callbacks=saving, logger=False, plugins=alone
    )
    # The two runs get their batches in the two ways that there are.
    loader = for_lightning(flow(), trainer, device="cpu" if resumes else DEVICE.type)
    trainer.fit(Module(), loader, ckpt_path=folder / f"step={SAVED_STEP}.ckpt" if resumes else None)


def in_accelerate(network, folder, resumes):
    import accelerate

    accelerator = accelerate.Accelerator()
    model, optimizer = accelerator.prepare(network, torch.optim.AdamW(network.parameters(), 0.01))
    loader = for_accelerate(flow(), accelerator)
    if resumes:
        accelerator.load_state(folder / "saved")
    for _ in range(loader.epoch, EPOCHS):
        for batch in loader:
            accelerator.backward(model(**batch)["loss"])
            optimizer.step()
            optimizer.zero_grad()
            if len(network.seen) == SAVED_STEP and not resumes:
                accelerator.save_state(folder / "saved")


def in_transformers(network, folder, resumes):
    import transformers

    options = {"num_train_epochs": EPOCHS, "save_steps": SAVED_STEP, "learning_rate": 0.01}
    arguments = transformers.TrainingArguments(str(folder), report_to=[], **options)
    trainer = for_transformers(transformers.Trainer)(network, arguments, train_dataset=flow())
    trainer.train(str(folder / f"checkpoint-{SAVED_STEP}") if resumes else None)


def main(library, folder):
    runs = []
    for resumes in (False, True):
        globals()[f"in_{library}"](network := Network(), folder, resumes)
        runs.append(([one.cpu() for one in network.seen], network.cpu().state_dict()))
    torch.save(runs, folder / "runs.pt")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
