"""The models that measure usefulness: one trained on the synthetic data, and a judge of groups in images."""

import warnings
from functools import cached_property

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from redteam.core.records import Flags, Floats, Records, Texts
from redteam.disclosure.distance import Distance, pixels

_MOST_ROWS = 50_000
_MOST_IMAGES = 6000
_IMAGES_SEEN = 100_000
_MOST_JUDGED = 3000
COMPONENTS = 64


def predict(training: Records, test: Records, distance: Distance) -> Texts:
    """The test labels by gradient-boosted trees for a table, and by a small perceptron for images."""
    training = training[: _MOST_ROWS if training.images is None else _MOST_IMAGES]
    names, labels = np.unique(training.labels, return_inverse=True)
    if len(names) == 1:
        return names[np.zeros(len(test), np.intp)]
    if training.images is None:
        model = HistGradientBoostingClassifier(max_iter=60, early_stopping=False, random_state=0)
    else:
        model = MLPClassifier((100,), max_iter=min(_IMAGES_SEEN // len(training), 200), random_state=0)
    # It is stopped after a fixed amount of work, the same for every generator.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(distance.embed(training, [training.label]), labels)
    return names[np.asarray(model.predict(distance.embed(test, [test.label])), np.intp)]


class Eye:
    """Looks at images through the principal components of held-out real ones."""

    def __init__(self, real: Records) -> None:
        self._real = real[:_MOST_JUDGED]
        flat = pixels(self._real)
        self._components = PCA(min(COMPONENTS, *flat.shape), random_state=0).fit(flat)

    def features(self, records: Records) -> Floats:
        return np.asarray(self._components.transform(pixels(records)), float)

    def _judged(self, known: Records, records: Records) -> Texts:
        names, groups = np.unique(known.groups, return_inverse=True)
        if len(names) == 1:
            return names[np.zeros(len(records), np.intp)]
        judge = SVC(C=10, class_weight="balanced").fit(self.features(known), groups)
        return names[np.asarray(judge.predict(self.features(records)), np.intp)]

    def groups(self, records: Records) -> Texts:
        """The group that each image shows, whatever it was meant to show."""
        return self._judged(self._real, records)

    @cached_property
    def right(self) -> Flags:
        """On a third of the real images, when trained on the rest."""
        aside = np.arange(len(self._real)) % 3 == 0
        return np.asarray(self._judged(self._real[~aside], self._real[aside]) == self._real.groups[aside])
