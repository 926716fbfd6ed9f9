"""Cross-validates the default model's mixes of features, on training rows alone."""

import numpy as np
import tf_keras as keras
from public_data import DATA, UCR
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.preprocessing import StandardScaler

from densepack.modeling import rocket

ALL = rocket.MIXES
CANDIDATES = {"as shipped": ALL} | {f"only {mix}": (mix,) for mix in ALL}


def accuracy(table):
    values, (_, labels) = table[:, 1:], np.unique(table[:, 0], return_inverse=True)
    one_hot, right = np.eye(labels.max() + 1), []
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0)
    for seed, (fit, held) in enumerate(folds.split(values, labels)):
        scaled = StandardScaler().fit(values[fit]).transform(values)
        rows = np.float32(np.nan_to_num(scaled))[:, :, None]
        layer, head = rocket.FixedFeatures(1, seed), keras.layers.Dense(len(one_hot))
        head(layer(rows[:1]))
        rocket.fit(layer, head, [rows[fit]], one_hot[labels[fit]], np.ones(len(fit)), logits=True)
        right += list(head(layer(rows[held])).numpy().argmax(axis=1) == labels[held])
    return np.mean(right)


if __name__ == "__main__":
    tables = [np.loadtxt(DATA / f"ucr/{name}_TRAIN.tsv") for name in UCR]
    print(f"| Mixes | {' | '.join(UCR)} | Mean |")
    for title, rocket.MIXES in CANDIDATES.items():
        found = [accuracy(table) for table in tables]
        print(
            f"| {title} | {' | '.join(f'{x:.3f}' for x in [*found, np.mean(found)])} |", flush=True
        )
