"""Torch-RecHub, through its trainer. Its zoo has few of these models and always adds batch norm, so they are put
together from its layers. It has no layer for PNN's products, which are one `bmm` here.
"""

import math
from functools import partial

import torch
from torch import nn
from torch.utils.data import DataLoader
from torch_rechub.basic import layers
from torch_rechub.basic.features import SequenceFeature, SparseFeature
from torch_rechub.basic.initializers import RandomNormal
from torch_rechub.trainers import CTRTrainer
from torch_rechub.utils.data import TorchDataset

from benchmarks.peers import CROSS_LAYERS, HIDDEN, MAPS


class Table(nn.Module):
    def __init__(self, work, embed):
        super().__init__()
        self.features = [
            SequenceFeature(name, size, embed, pooling="sum", padding_idx=0, initializer=RandomNormal(0, 0.01))
            if slots > 1
            else SparseFeature(name, size, embed, initializer=RandomNormal(0, 0.01))
            for name, size, slots in work.fields
        ]
        self.layer = layers.EmbeddingLayer(self.features)

    def forward(self, x):
        return self.layer(x, self.features)


class Network(nn.Module):
    def __init__(self, model, work):
        super().__init__()
        count, flat = len(work.fields), len(work.fields) * work.embed
        self.kind, self.table, self.pairs = model, Table(work, work.embed), layers.FM(reduce_sum=model == "fm")
        self.first_order = Table(work, 1) if model in ("fm", "nfm", "xdeepfm") else None
        self.upper = torch.ones(count, count).triu(1).flatten().nonzero()[:, 0]
        if model != "fm":
            inputs = {"nfm": work.embed, "pnn": flat + math.comb(count, 2)}.get(model, flat)
            parts = layers.MLP(inputs, dims=HIDDEN).mlp
            self.mlp = nn.Sequential(*(part for part in parts if not isinstance(part, nn.BatchNorm1d)))
        if model == "dcn":
            self.cross = nn.Sequential(layers.CrossNetwork(flat, CROSS_LAYERS), layers.LR(flat))
        if model == "xdeepfm":
            self.cin = layers.CIN(count, MAPS, split_half=False)

    def forward(self, x):
        e = self.table(x)
        logit = {
            "fm": lambda: self.pairs(e),
            "dnn": lambda: self.mlp(e.flatten(1)),
            "nfm": lambda: self.mlp(self.pairs(e)),
            "pnn": lambda: self.mlp(torch.cat([e.flatten(1), (e @ e.mT).flatten(1).index_select(1, self.upper)], 1)),
            "dcn": lambda: self.cross(e.flatten(1)) + self.mlp(e.flatten(1)),
            "xdeepfm": lambda: self.cin(e) + self.mlp(e.flatten(1)),
        }[self.kind]()
        return (logit + self.first_order(x).sum(1) if self.first_order else logit).sigmoid()[:, 0]


def _trainer(model, work, **options):
    def adam(parameters):
        parameters = list(parameters)
        matrices = {"params": [p for p in parameters if p.dim() > 1], "weight_decay": 2 * work.l2}
        return torch.optim.Adam([matrices, {"params": [p for p in parameters if p.dim() == 1]}], work.lr)

    return CTRTrainer(Network(model, work), adam, {}, model_path=str(work.folder), **options)


def _loader(rows, work, shuffle):
    inputs = {name: rows[name] for name, _, _ in work.fields}
    return DataLoader(TorchDataset(inputs, rows["label"]), work.batch, shuffle)


def build(model, work):
    trainer = _trainer(model, work)
    return lambda rows: partial(trainer.train_one_epoch, _loader(rows, work, shuffle=True))


def test_auc(model, work, splits, seed):
    """A whole run, with the protocol's learning rates and early stopping."""
    torch.manual_seed(seed)
    decay = {
        "scheduler_fn": torch.optim.lr_scheduler.StepLR,
        "scheduler_params": {"step_size": 1, "gamma": work.lr_decay},
    }
    trainer = _trainer(model, work, n_epoch=work.epochs, earlystop_patience=work.patience, **decay)
    trainer.fit(_loader(splits["train"], work, shuffle=True), _loader(splits["valid"], work, shuffle=False))
    trainer.model.load_state_dict(trainer.early_stopper.best_weights)
    return trainer.evaluate(trainer.model, _loader(splits["test"], work, shuffle=False))
