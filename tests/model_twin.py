"""The authority for topic models: dense float64 EM and the regularizers' terms, straight from their definitions."""

import numpy as np


def normalized(matrix, axis):
    positive = np.maximum(matrix, 0)
    sums = positive.sum(axis=axis, keepdims=True)
    return np.divide(positive, sums, out=np.zeros_like(positive), where=sums > 0)


def count_matrix(documents, terms):
    return np.array([[document.count(term) for term in terms] for document in documents], float)


def _assignments(n_dw, phi, theta):
    """n_dw p(t|d,w), as (documents, words, topics)."""
    return n_dw[:, :, None] * normalized(phi[None] * theta[:, None], 2)


def infer(n_dw, phi, theta_term=lambda n_td, theta: 0, theta=None, n_iterations=10):
    theta = np.full((len(n_dw), phi.shape[1]), 1 / phi.shape[1]) if theta is None else theta
    for _ in range(n_iterations):
        n_td = _assignments(n_dw, phi, theta).sum(axis=1)
        theta = normalized(n_td + theta_term(n_td, theta), 1)
    return theta


def word_counts(n_dw, phi, **options):
    return _assignments(n_dw, phi, infer(n_dw, phi, **options)).sum(axis=0)


def one_pass(n_dw, phi, phi_term=lambda n_wt, phi: 0, **options):
    n_wt = word_counts(n_dw, phi, **options)
    return normalized(n_wt + phi_term(n_wt, phi), 0)


def perplexity(n_dw, phi, **options):
    probabilities = infer(n_dw, phi, **options) @ phi.T
    mixed = min(n_dw[probabilities == 0].sum() / n_dw.sum(), 0.5)
    probabilities = np.where(probabilities > 0, (1 - mixed) * probabilities, mixed * n_dw.sum(axis=0) / n_dw.sum())
    return np.exp(-(n_dw[n_dw > 0] * np.log(probabilities[n_dw > 0])).sum() / n_dw.sum())


def pair_matrix(twin, terms, measure, counts, min_count=1, shift=1):
    seen = getattr(twin, counts)
    return np.array(
        [
            [twin.score(u, v, measure, counts, shift) if u != v and seen[u, v] >= min_count else 0 for v in terms]
            for u in terms
        ],
        float,
    )


def conditional_in_documents(documents, terms):
    held = (count_matrix(documents, terms) > 0).astype(float)
    both = held.T @ held
    return (both - np.diag(np.diag(both))) / np.maximum(np.diag(both), 1)


def top_words_term(n_wt, ppmi, tau, top, candidates, rounds=3):
    term = np.zeros_like(n_wt)
    for topic, weights in enumerate(n_wt.T):
        words = [word for word in np.argsort(-weights, kind="stable")[:candidates] if weights[word] > 0]
        current = {word: weights[word] for word in words}
        for _ in range(rounds):
            leaders = sorted(words, key=lambda word: -current[word])[:top]
            means = {word: np.mean([ppmi[word, other] for other in leaders if other != word] or 0) for word in words}
            current = {word: weights[word] * np.exp(tau * means[word]) for word in words}
        for word in words:
            term[word, topic] = current[word] * weights[words].sum() / sum(current.values()) - weights[word]
    return term


def planted_documents(n_documents, seed=0, subjects="abcd", n_words=12, length=30):
    """Each document takes most words from one subject, and the rest from any. A word begins with its subject."""
    random = np.random.default_rng(seed)
    own = random.integers(len(subjects), size=(n_documents, 1))
    shape = n_documents, length
    chosen = np.where(random.random(shape) < 0.9, own, random.integers(len(subjects), size=shape))
    ranks = (n_words * random.random(shape) ** 2).astype(int)
    return [[f"{subjects[s]}{r}" for s, r in zip(*row, strict=True)] for row in zip(chosen, ranks, strict=True)]
