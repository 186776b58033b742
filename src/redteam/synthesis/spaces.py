"""The public vector spaces in which teachers and generator meet: one for tables, one for images."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor
from torch.nn import functional

from redteam.core.records import Pixels, Records, Texts
from redteam.synthesis.columns import Column

_FREQUENCIES = 200
_TABLE_DIRECTIONS = 36
_IMAGE_DIRECTIONS = 24
_LOGIT_GAIN = 8
_TRAINING_SIDE = 32


class Space(ABC):
    """A generator's outputs are logits of this size, and its soft samples are points of this size."""

    restraint = 0.0
    """The weight of a penalty on variety that no answer asks for."""
    decay = 0.0
    """Of the generator's weights."""

    @property
    def has_pairs(self) -> bool:
        return True

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def encode(self, records: Records) -> Tensor:
        """A compact code for each row, which depends on that row alone."""

    def points(self, codes: Tensor) -> Tensor:
        """NaN where a cell says nothing."""
        return codes

    @abstractmethod
    def expected(self, logits: Tensor) -> Tensor:
        """The mean point of the records that these logits stand for."""

    @abstractmethod
    def misfit(self, logits: Tensor, points: Tensor, records: Records) -> Tensor:
        """Each record's negative log-likelihood."""

    @abstractmethod
    def decode(self, logits: Tensor, rng: np.random.Generator) -> tuple[dict[str, Texts], Pixels | None]: ...

    @abstractmethod
    def directions(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """The few directions whose products are worth asking about, and which pairs of them.

        `samples` are the generator's, of the shape (cells, draws, size).
        """

    @property
    @abstractmethod
    def spread(self) -> float:
        """Roughly how far a real record lies from the mean."""

    @abstractmethod
    def prior(self, mean: Tensor) -> Tensor:
        """How much cells are expected to differ around this mean, as a covariance up to a factor."""


@dataclass(frozen=True)
class Table(Space):
    """One-hot slots. Within one sample the columns are drawn independently from their softmaxes."""

    columns: Sequence[Column]

    @cached_property
    def _sizes(self) -> list[int]:
        return [column.size for column in self.columns]

    @property
    def size(self) -> int:
        return sum(self._sizes)

    @property
    def has_pairs(self) -> bool:
        return sum(size > 1 for size in self._sizes) > 1

    def encode(self, records: Records) -> Tensor:
        slots = [column.slots(records.columns[column.name]) for column in self.columns]
        return torch.from_numpy(np.stack(slots, axis=1))

    def points(self, codes: Tensor) -> Tensor:
        slots = codes.repeat_interleave(torch.tensor(self._sizes), dim=1)
        return torch.where(slots < 0, math.nan, slots == torch.cat([torch.arange(n) for n in self._sizes]))

    def expected(self, logits: Tensor) -> Tensor:
        return torch.cat([block.softmax(-1) for block in logits.split(self._sizes, -1)], -1)

    def misfit(self, logits: Tensor, points: Tensor, records: Records) -> Tensor:
        logs = torch.cat([block.log_softmax(-1) for block in logits.split(self._sizes, -1)], -1)
        return -(logs * points).sum(-1)

    def decode(self, logits: Tensor, rng: np.random.Generator) -> tuple[dict[str, Texts], None]:
        drawn = (logits + torch.from_numpy(rng.gumbel(size=tuple(logits.shape)))).split(self._sizes, -1)
        pairs = zip(self.columns, drawn, strict=True)
        return {column.name: column.cells(block.argmax(-1).numpy(), rng) for column, block in pairs}, None

    def directions(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """Each column's main contrasts, paired across columns."""
        bases, variances, owners = [], [], []
        means = samples.mean(1).split(self._sizes, -1)
        for index, (column, shares) in enumerate(zip(self.columns, means, strict=True)):
            # Bins are coded as "at least this much", so that their contrasts are smooth.
            bins = column.size - len(column.values)
            code = torch.block_diag(torch.eye(len(column.values)), torch.ones(bins, bins).tril() / 2)
            covariance = shares.mean(0).diag() - shares.T @ shares / len(shares)
            values, vectors = torch.linalg.eigh(code.T @ covariance @ code)
            values = values.clamp(min=1e-6)
            bases.append(code @ vectors / values**0.25)
            variances.append(values)
            owners.append(torch.full((column.size,), index))
        best = torch.cat(variances).argsort(descending=True)[:_TABLE_DIRECTIONS]
        owner = torch.cat(owners)[best]
        return torch.block_diag(*bases)[:, best], (owner[:, None] < owner).nonzero().T

    @property
    def spread(self) -> float:
        return math.sqrt(len(self.columns) * 0.7)

    def prior(self, mean: Tensor) -> Tensor:
        """Each column is reweighted, by a smooth factor across its bins, and still adds up to 1."""
        blocks = []
        for column, shares in zip(self.columns, mean.split(self._sizes), strict=True):
            bins = torch.arange(column.size - len(column.values))
            smooth = (-((bins[:, None] - bins) ** 2) / 32).exp() * 1.5 + torch.eye(len(bins)) / 4
            shares = (shares + 0.01) / (shares + 0.01).sum()
            response = (torch.eye(column.size) - shares[:, None]) * shares.sqrt()
            factors = torch.block_diag(torch.eye(len(column.values)), smooth)
            blocks.append(response @ factors @ response)
        covariance: Tensor = torch.block_diag(*blocks)
        return covariance


@dataclass(frozen=True)
class Image(Space):
    """The lowest frequencies of the cosine transform, of the pixels for points and of their logits."""

    shape: Sequence[int]
    """Height, width and channels."""

    restraint = 0.004
    decay = 0.25  # A noisy answer can ask for negative pixels, which logits would chase for ever.

    @cached_property
    def _waves(self) -> list[Tensor]:
        most = round(math.sqrt(_FREQUENCIES / math.sqrt(self.shape[2])))
        return [torch.from_numpy(dct(np.eye(n), axis=0, norm="ortho")[:most]).float() for n in self.shape[:2]]

    @property
    def size(self) -> int:
        return math.prod(map(len, self._waves)) * self.shape[2]

    @property
    def _gain(self) -> float:
        """Makes an image's point the same at any resolution."""
        return math.sqrt(math.prod(self.shape)) / 28

    @cached_property
    def _squared_frequencies(self) -> Tensor:
        down, across = (torch.arange(len(waves)) for waves in self._waves)
        return down[:, None] ** 2 + across**2

    def _points(self, pixels: Tensor) -> Tensor:
        down, across = self._waves
        return (down @ (pixels @ across.T)).flatten(-3) / self._gain

    def _logits(self, outputs: Tensor) -> Tensor:
        down, across = self._waves
        # Amplitude falls with frequency in pictures at large. Without this, samples are speckled.
        waves = outputs.unflatten(-1, (-1, len(down), len(across))) / (1 + self._squared_frequencies / 9)
        logits: Tensor = down.T @ waves @ across
        return logits * (_LOGIT_GAIN * self._gain)

    def encode(self, records: Records) -> Tensor:
        return torch.cat([self._points(_unit(records[at : at + 256])) for at in range(0, len(records), 256)])

    @cached_property
    def _small(self) -> Image:
        return Image([min(side, _TRAINING_SIDE) for side in self.shape])

    def expected(self, logits: Tensor) -> Tensor:
        return self._small._points(self._small._logits(logits).sigmoid())

    def misfit(self, logits: Tensor, points: Tensor, records: Records) -> Tensor:
        each = functional.binary_cross_entropy_with_logits(
            self._logits(logits), _unit(records), reduction="none"
        )
        return each.flatten(1).sum(1) / self._gain**2

    def decode(self, logits: Tensor, rng: np.random.Generator) -> tuple[dict[str, Texts], Pixels]:
        return {}, (self._logits(logits).sigmoid() * 255).round().byte().permute(0, 2, 3, 1).numpy()

    def directions(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """The main components of the generator's own images, all paired."""
        flat = samples.flatten(0, 1)
        vectors = torch.linalg.eigh(flat.T.cov().reshape(self.size, -1))[1][:, -_IMAGE_DIRECTIONS:]
        return vectors, torch.triu_indices(vectors.shape[1], vectors.shape[1])

    @property
    def spread(self) -> float:
        return 6.0

    def prior(self, mean: Tensor) -> Tensor:
        return (1 / (1 + (self._squared_frequencies / 30) ** 2)).flatten().repeat(self.shape[2]).diag()


def _unit(records: Records) -> Tensor:
    return torch.tensor(records.images).permute(0, 3, 1, 2) / 255
