"""The shared optimizer step against torch's own optimizer and schedules."""

import pytest
import torch
from torch.optim.lr_scheduler import CosineAnnealingLR, LinearLR

from redteam.training.descent import Descent, cosine, linear


@pytest.mark.parametrize(
    ("pace", "schedule"),
    [
        (cosine(9), lambda adam: CosineAnnealingLR(adam, 9)),
        (linear(9, 0.1), lambda adam: LinearLR(adam, 1, 0.1, 9)),
    ],
)
def test_it_steps_as_adam_does_however_a_gradient_lies_in_memory(pace, schedule):
    ours, theirs = ([torch.zeros(3, 4, requires_grad=True) for _ in range(2)] for _ in range(2))
    descent = Descent(ours, 0.1, pace, shares=[1, 0.5])
    adam = torch.optim.Adam([{"params": [theirs[0]]}, {"params": [theirs[1]], "lr": 0.05}], 0.1)
    decay = schedule(adam)
    for gradient in torch.randn(9, 4, 3, generator=torch.Generator().manual_seed(0)):
        for weight in ours + theirs:
            weight.grad = gradient.T
        descent.step()
        adam.step()
        decay.step()
    torch.testing.assert_close(ours, theirs)
