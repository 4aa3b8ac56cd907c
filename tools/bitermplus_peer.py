"""Fit bitermplus to short texts, one a line, and print each one's topic and the seconds taken.

Run by bench_vectors.py in an environment that has bitermplus: python bitermplus_peer.py TEXTS TOPICS SEED
"""

import json
import sys
import time
from pathlib import Path

import bitermplus

texts, n_topics, seed = Path(sys.argv[1]).read_text().splitlines(), int(sys.argv[2]), int(sys.argv[3])
start = time.perf_counter()
counts, vocabulary, _ = bitermplus.get_words_freqs(texts)
documents = bitermplus.get_vectorized_docs(texts, vocabulary)
model = bitermplus.BTM(counts, vocabulary, T=n_topics, M=20, alpha=50 / n_topics, beta=0.01, seed=seed)
model.fit(bitermplus.get_biterms(documents), iterations=200, verbose=False)
topics = model.transform(documents, verbose=False).argmax(axis=1).tolist()
print(json.dumps({"seconds": time.perf_counter() - start, "topics": topics}))
