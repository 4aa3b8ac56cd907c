"""Train gensim's skip-gram on a text with one document a line, and save its vectors.

Run by bench_vectors.py in an environment that has gensim: python skipgram_peer.py TEXT OUT
"""

import sys

import gensim

# Everything else is gensim's default: window 5, 5 negatives, 5 epochs, sample 1e-3.
model = gensim.models.Word2Vec(corpus_file=sys.argv[1], sg=1, vector_size=300, min_count=50, workers=2, seed=0)
model.wv.save_word2vec_format(sys.argv[2], binary=True)
