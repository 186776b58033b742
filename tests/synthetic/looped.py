"""Random teachers, and their gradients the plain way: one Wasserstein critic at a time, by autograd."""

import numpy as np
import torch


def classroom(rows, teachers, features, seed=0):
    """Each row's part, cell, group and contrasts. One group of the two is rare."""
    rng = np.random.default_rng(seed)
    groups = (rng.random(rows) < 0.2).astype(np.intp)
    contrasts = torch.from_numpy(rng.standard_normal((rows, features), np.float32))
    return rng.integers(teachers, size=rows), 2 * rng.integers(2, size=rows) + groups, groups, contrasts


def by_autograd(teachers, weights, contrasts, shares):
    head, owner, _ = teachers.heads
    gradients = []
    for teacher in owner.unique():
        rows, own = teachers.teacher == teacher, weights[owner == teacher].requires_grad_()
        scores = (own[head[rows] - head[rows].min()] * contrasts[rows]).sum(1)
        samples = torch.zeros_like(own, requires_grad=True)
        (slope,) = torch.autograd.grad((own * samples).sum(), samples, create_graph=True)
        gradients += torch.autograd.grad(slope.square().sum() / 2 - scores @ shares[rows], own)
    return torch.cat(gradients)
