"""FuxiCTR. Its wheel has no model zoo, so the models are put together from its layers on its base model."""

import math
from collections import OrderedDict
from functools import partial

import numpy as np
import torch
from fuxictr.features import FeatureMap
from fuxictr.pytorch import layers
from fuxictr.pytorch.dataloaders import RankDataLoader
from fuxictr.pytorch.models import BaseModel

from benchmarks.peers import CROSS_LAYERS, HIDDEN, MAPS


class Network(BaseModel):
    def __init__(self, model, features, work):
        regularisers = {"embedding_regularizer": 2 * work.l2, "net_regularizer": 2 * work.l2}
        super().__init__(features, verbose=0, model_root=str(work.folder), metrics=["AUC"], **regularisers)
        count, flat = len(work.fields), len(work.fields) * work.embed
        self.kind = model
        self.embedding = layers.FeatureEmbedding(features, work.embed, "partial(nn.init.normal_, std=0.01)")
        self.first_order = layers.LogisticRegression(features) if model in ("fm", "nfm", "xdeepfm") else None
        if model in ("fm", "nfm", "pnn"):
            output = {"fm": "product_sum", "nfm": "bi_interaction", "pnn": "inner_product"}[model]
            self.pairs = layers.InnerProductInteraction(count, output)
        if model != "fm":
            inputs = {"nfm": work.embed, "pnn": flat + math.comb(count, 2)}.get(model, flat)
            self.mlp = layers.MLP_Block(inputs, HIDDEN, output_dim=1)
        if model == "dcn":
            self.cross = torch.nn.Sequential(layers.CrossNet(flat, CROSS_LAYERS), torch.nn.Linear(flat, 1))
        if model == "xdeepfm":
            self.cin = layers.CompressedInteractionNet(count, MAPS)
        self.compile("adam", "binary_crossentropy", work.lr)
        self.reset_parameters()
        # What `fit` would set before `train_epoch`, but with no validation
        self._max_gradient_norm, self._total_steps, self._eval_steps, self._stop_training = 10.0, 0, math.inf, False

    def forward(self, inputs):
        x = self.get_inputs(inputs)
        e = self.embedding(x)
        logit = {
            "fm": lambda: self.pairs(e),
            "dnn": lambda: self.mlp(e.flatten(1)),
            "nfm": lambda: self.mlp(self.pairs(e)),
            "pnn": lambda: self.mlp(torch.cat([e.flatten(1), self.pairs(e)], dim=1)),
            "dcn": lambda: self.cross(e.flatten(1)) + self.mlp(e.flatten(1)),
            "xdeepfm": lambda: self.cin(e) + self.mlp(e.flatten(1)),
        }[self.kind]()
        return {"y_pred": self.output_activation(logit + self.first_order(x) if self.first_order else logit)}


def build(model, work):
    features = FeatureMap("benchmark", str(work.folder))
    listed = {"type": "sequence", "feature_encoder": "layers.MaskedSumPooling()", "padding_idx": 0}
    features.features = OrderedDict(
        (name, {"type": "categorical", "vocab_size": size} | (listed | {"max_len": slots} if slots > 1 else {}))
        for name, size, slots in work.fields
    )
    features.labels = ["label"]
    features.set_column_index()
    network = Network(model, features, work)

    def load(rows):
        path = work.folder / "fuxictr" / "rows.npz"
        path.parent.mkdir(exist_ok=True)
        np.savez(path, **rows)
        loader, _ = RankDataLoader(features, "train", str(path), batch_size=work.batch, num_workers=0)
        return partial(network.train_epoch, loader)

    return load
