"""Tune a Lightning module, and stop poor trials after a few epochs."""

import lightning
import torch
from sklearn.datasets import load_digits
from torch.utils.data import DataLoader, TensorDataset

import hpo

MAX_STEPS = 10
x, y = load_digits(return_X_y=True)
x, y = torch.tensor(x / 16, dtype=torch.float32), torch.tensor(y)
space = hpo.Space(lr=hpo.Float(1e-4, 1e-1, log=True), units=hpo.Int(16, 128, step=16))


class Network(lightning.LightningModule):
    def __init__(self, lr, units):
        super().__init__()
        self.lr = lr
        self.layers = torch.nn.Sequential(torch.nn.Linear(64, units), torch.nn.ReLU(), torch.nn.Linear(units, 10))

    def training_step(self, batch):
        return torch.nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("val_loss", self.training_step(batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.lr)


def train(config, trial):
    trainer = lightning.Trainer(
        max_epochs=MAX_STEPS,
        callbacks=[hpo.lightning_callback(trial, "val_loss")],
        default_root_dir=trial.folder,
        devices=1,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    train_rows = DataLoader(TensorDataset(x[:1200], y[:1200]), batch_size=128, shuffle=True)
    trainer.fit(Network(**config), train_rows, DataLoader(TensorDataset(x[1200:], y[1200:]), batch_size=600))


if __name__ == "__main__":
    print(hpo.optimize(train, space, max_steps=MAX_STEPS, steps=80).best)
