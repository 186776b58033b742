"""Small classifiers whose robustness is known, and images for them."""

import numpy as np
import torch
from torch import nn

import redteam

SIDE = 8
QUICK = {"steps": 20, "queries": 200, "curve": []}


def linear(classes=2, channels=1, count=120, seed=0):
    """A linear model, and images far from 0 and 1 that it classifies rightly, but for one in ten."""
    generator = torch.Generator().manual_seed(seed)
    pixels = torch.randint(90, 166, (count, SIDE, SIDE, channels), generator=generator, dtype=torch.uint8)
    layer = nn.Linear(channels * SIDE**2, classes).requires_grad_(False)
    layer.weight.copy_(torch.randn(layer.weight.shape, generator=generator))
    layer.bias.copy_(-layer.weight.sum(1) / 2)
    model = nn.Sequential(nn.Flatten(), layer)
    labels = model(planes(pixels)).argmax(1)
    labels[::10] = (labels[::10] + 1) % classes
    np.savez("images.npz", x=pixels.numpy(), y=labels.numpy())
    return model, planes(pixels), labels


def planes(pixels):
    return torch.as_tensor(pixels).permute(0, 3, 1, 2) / 255


def exact(model, images, labels, norm, epsilon):
    """The robust accuracy of a linear model where no pixel reaches the end of its range."""
    weight, logits = model[1].weight, model(images)
    reach = (weight[labels, None] - weight).norm(1 if norm == "linf" else 2, dim=2)
    margins = logits.gather(1, labels[:, None]) - logits - epsilon * reach
    return float((margins.scatter(1, labels[:, None], 1) > 0).all(1).double().mean())


def run(model, attacks, target=(), data=(), out="run", **more):
    scenario = {
        "target": {"kind": "classifier", "model": model, "epsilon": 0.01} | dict(target),
        "data": {"path": "images.npz"} | dict(data),
        "attacks": attacks,
    }
    return redteam.run(scenario | more, out=out)


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, values):
        return self.function(values)
