"""Train gensim's skip-gram on a text with one document a line, and keep its vectors and its CPU seconds.

Run by bench_vectors.py in an environment that has gensim: python skipgram_peer.py TEXT FOLDER
"""

import json
import sys
import time
from pathlib import Path

import gensim

text, folder = sys.argv[1], Path(sys.argv[2])
start = time.process_time()
# Everything else is gensim's default: window 5, 5 negatives, 5 epochs, sample 1e-3.
model = gensim.models.Word2Vec(corpus_file=text, sg=1, vector_size=300, min_count=50, workers=2, seed=0)
cpu_seconds = time.process_time() - start
model.wv.save_word2vec_format(str(folder / "skipgram.bin"), binary=True)
(folder / "skipgram.json").write_text(json.dumps({"cpu_seconds": cpu_seconds, "version": gensim.__version__}))
