"""What the model's probabilities and embeddings say about where to look first."""

import warnings

import numpy as np

_SECOND_OPINIONS = 1000
_TEMPERATURE = 0.07  # The usual one for a vote of neighbours among unit vectors.
_CANDIDATES = 10  # For each photo picked. The rest are too certain to be worth comparing.
_LANDMARKS = 600


def likely_wrong(
    labels: np.ndarray, probabilities: np.ndarray, embeddings: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """The rows whose label cleanlab doubts, the most doubtful first.

    `labels` are column numbers, and `probabilities` must be out-of-fold. To tell a wrong label
    from a hard photo, the worst cases get two more opinions: the labels of their look-alikes, and
    how often the model confuses those two classes anyway.
    """
    from cleanlab.filter import find_label_issues

    if len(np.unique(labels)) < 2:
        return np.empty(0, dtype=int)
    probabilities = probabilities / probabilities.sum(axis=1, keepdims=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "May not flag all label issues")  # In a class of one.
        doubted = find_label_issues(
            labels, probabilities, return_indices_ranked_by="self_confidence", n_jobs=1
        )

    count = probabilities.shape[1]
    usual = np.full((count, count), 0.5)  # By predicted class, the share of each label.
    np.add.at(usual, (probabilities.argmax(axis=1), labels), 1)
    usual /= usual.sum(axis=1, keepdims=True)

    def belief(row: int) -> float:
        weights = np.exp(embeddings @ embeddings[row] / _TEMPERATURE) * (groups != groups[row])
        votes = np.bincount(labels, weights, count) + np.finfo(float).eps
        opinions = probabilities[row] * votes * (probabilities[row] @ usual)
        return opinions[labels[row]] / opinions.sum()

    worst, rest = np.split(doubted, [_SECOND_OPINIONS])
    return np.concatenate([worst[np.argsort([belief(row) for row in worst], kind="stable")], rest])


def uncertain_and_diverse(confidence: np.ndarray, embeddings: np.ndarray, picks: int) -> np.ndarray:
    """Every row. Each of the first `picks` is both uncertain and unlike those before it."""
    order = np.argsort(confidence, kind="stable")
    candidates = order[: picks * _CANDIDATES]
    doubt, points = 1 - confidence[candidates], embeddings[candidates]
    distance = np.full(len(candidates), 2.0)  # To the nearest one picked.
    picked: list[int] = []
    for _ in range(min(picks, len(candidates))):
        worth = doubt * distance
        worth[picked] = -np.inf
        picked.append(int(worth.argmax()))
        distance = np.minimum(distance, 1 - points @ points[picked[-1]])
    return np.concatenate([candidates[picked], np.delete(order, picked)])


def plane(embeddings: np.ndarray) -> np.ndarray:
    """A point for each row, with similar photos near each other.

    t-SNE of thousands takes most of a minute, so it places a few, and the rest go by those.
    """
    from sklearn.manifold import TSNE
    from sklearn.neighbors import KNeighborsRegressor

    landmarks = np.random.default_rng(0).permutation(embeddings)[:_LANDMARKS]
    perplexity = min(30, len(landmarks) / 4)
    # Not started from a PCA, which divides by zero if the embeddings are all equal.
    tsne = TSNE(perplexity=perplexity, max_iter=500, init="random", random_state=0)
    points = tsne.fit_transform(landmarks)
    return KNeighborsRegressor(3, weights="distance").fit(landmarks, points).predict(embeddings)
