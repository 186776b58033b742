"""An estimate of the adversarial margin disparity discrepancy between a source task and a new one.

The disparity of an auxiliary model is its ramp loss, at the worst point of the budget, against the
audited model's clean answer. The discrepancy is the most by which that can be higher on the new task's
images than on the source's (after Zhang et al., ICML 2019). Here the auxiliary model is a linear label
map, so this falls short of the supremum over all models.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from redteam.core.evasion import Threat
from redteam.training.descent import Descent
from redteam.training.seeds import seeded
from redteam.vision.fast import accelerated
from redteam.vision.losses import lead, odds
from redteam.vision.maps import Fit
from redteam.vision.model import Reprogrammed
from redteam.vision.oracle import Oracle, Tick, idle
from redteam.vision.train import Examples, perturbed

_MARGIN = 1.0
_BATCH, _TRAINING_STEPS, _TESTING_STEPS = 32, 3, 20
_ROUNDS, _RATE = 60, 0.1


class Discrepancy:
    def __init__(self, model: Reprogrammed, threat: Threat, tick: Tick = idle) -> None:
        self._threat, self._tick, self._head = threat, tick, model.label_map
        source = accelerated(model.source, model.source.blank())
        self._trunks = [nn.Sequential(way, source) for way in (model.input_map, Fit(model.source.frame))]
        width = model.source.width()
        identity = torch.eye(width, device=model.source.gain.device)
        # It starts as the audited model's own label map.
        bias = self._head(identity[:1] * 0)
        weight = (self._head(identity) - bias).T
        self._auxiliary = nn.Linear(width, len(weight), device=identity.device)
        self._auxiliary.load_state_dict({"weight": weight, "bias": bias[0]})

    def _attacked(self, domain: int, images: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        """The auxiliary model's logits at its worst points, and the audited model's clean answers."""
        trunk = Oracle(self._trunks[domain], images, self._tick)
        labels = self._head(trunk.logits(images)).argmax(1)
        whole = Oracle(nn.Sequential(trunk.model, self._auxiliary), images, self._tick)
        points = perturbed(whole, images, labels, self._threat, steps, scattered=False)
        return self._auxiliary(trunk.logits(points)), labels[:, None]

    def fit(self, new: Examples, source: Examples, seed: int) -> None:
        """To part from the audited model on the new task, and to follow it on the source's."""
        descent = Descent(self._auxiliary.parameters(), _RATE * self._auxiliary.in_features**-0.5)
        with seeded(seed):
            for _ in range(_ROUNDS):
                apart, along = (
                    odds(*self._attacked(domain, examples.draw(_BATCH)[0], _TRAINING_STEPS))
                    for domain, examples in enumerate([new, source])
                )
                descent.step((functional.softplus(-apart) + functional.softplus(along + _MARGIN)).mean())

    @torch.no_grad()
    def measure(self, new: Tensor, source: Tensor) -> Tensor:
        """For each pair of held-out images, the difference in disparity."""
        on_new, on_source = (
            (1 + lead(*self._attacked(domain, images, _TESTING_STEPS)) / _MARGIN).clamp(0, 1)
            for domain, images in enumerate([new, source])
        )
        return on_new - on_source
