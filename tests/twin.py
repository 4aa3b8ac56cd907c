"""The authority: counts and measures by brute force, straight from their definitions."""

import math
import unicodedata
from collections import Counter


def words(text):
    """The default tokenizer, a character at a time."""
    tokens, inside = [], False
    for index, character in enumerate(text):
        kind = unicodedata.category(character)[0]
        before_letter = unicodedata.category(text[index + 1 : index + 2] or " ")[0] in "LN"
        if kind in "LN" or (inside and (kind == "M" or (character in "'’" and before_letter))):
            if not inside:
                tokens.append("")
            tokens[-1] += character
            inside = True
        else:
            inside = False
    return [unicodedata.normalize("NFC", token.lower()).replace("’", "'") for token in tokens]


class Twin:
    """A store of one modality. A document is a list of tokens, or a tuple of such lists if it has several fields.

    An empty token is a dropped one. `paired` says which words take part in pairs.
    """

    def __init__(self, documents, window, paired=lambda word: True):
        fielded = [document if isinstance(document, tuple) else (document,) for document in documents]
        self.documents = [document for document in fielded if any(document)]
        self.tf, self.df, self.frequency, self.document_frequency = Counter(), Counter(), Counter(), Counter()
        for document in self.documents:
            pairs = [
                (u, field[j])
                for field in document
                for i, u in enumerate(field)
                for j in range(max(0, i - window), min(len(field), i + window + 1))
                if i != j and u and field[j] and paired(u) and paired(field[j])
            ]
            tokens = [token for field in document for token in field if token]
            self.tf.update(pairs)
            self.df.update(set(pairs))
            self.frequency.update(tokens)
            self.document_frequency.update(set(tokens))
        self.terms = sorted(self.frequency, key=lambda word: (-self.frequency[word], word))
        self.tf_marginal, self.df_sum = Counter(), Counter()
        for u, v in self.tf:
            self.tf_marginal[u] += self.tf[u, v]
            self.df_sum[u] += self.df[u, v]

    def score(self, u, v, measure="ppmi", counts="tf", shift=1, smoothing=1):
        pair, marginal = (
            (self.tf[u, v], self.tf_marginal) if counts == "tf" else (self.df[u, v], self.document_frequency)
        )
        total = self.tf.total() if counts == "tf" else len(self.documents)
        n_u, n_v = marginal[u], marginal[v]
        if measure == "g2":
            cells = [(pair, n_u, n_v), (n_u - pair, n_u, total - n_v), (n_v - pair, total - n_u, n_v)]
            cells.append((total - n_u - n_v + pair, total - n_u, total - n_v))
            return 2 * sum(seen * math.log(seen / (row * column / total)) for seen, row, column in cells if seen)
        if pair == 0:
            return {"count": 0, "ppmi": 0, "conditional": 0, "npmi": -1}.get(measure, -math.inf)
        p_v = n_v / total if smoothing == 1 else n_v**smoothing / sum(n**smoothing for n in marginal.values())
        pmi = math.log(pair / n_u / p_v) - math.log(shift)
        return {
            "count": pair,
            "pmi": pmi,
            "ppmi": max(pmi, 0),
            "npmi": 1 if pair == total else pmi / -math.log(pair / total),
            "conditional": pair / (self.tf_marginal if counts == "tf" else self.df_sum)[v],
            "logdice": 14 + math.log2(2 * pair / (n_u + n_v)),
            "t_score": (pair - n_u * n_v / total) / math.sqrt(pair),
        }[measure]
