"""Other tools' topic models, for bench_topics.py. Runs in the peer's own environment, and prints JSON.

topic_peers.py bigartm|tomotopy WORK TOPICS PASSES [TAU]

WORK holds 20ng.npz, and for BigARTM the starting Phi. With TAU, BigARTM's coherence regularizer takes pairs.txt.
Reading the input is not timed.
"""

import json
import os
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np


def documents_of(work: Path) -> list[list[tuple[int, int]]]:
    matrix = np.load(work / "20ng.npz")
    cells = list(zip(matrix["indices"].tolist(), matrix["data"].tolist(), strict=True))
    return [cells[start:stop] for start, stop in pairwise(matrix["indptr"].tolist()) if start < stop]


def bigartm(work: Path, topics: int, passes: int, tau: float = 0) -> dict[str, float]:
    import artm

    start_phi, batches = np.load(work / "start.npy"), work / "20ng-batches"
    if not batches.exists():
        lines = (" ".join(["d", *(f"{word}:{count}" for word, count in one)]) + "\n" for one in documents_of(work))
        Path("corpus.vw").write_text("".join(lines))
        artm.BatchVectorizer(data_path="corpus.vw", data_format="vowpal_wabbit", target_folder=str(batches))
    Path("vocab").write_text("".join(f"{word}\n" for word in range(len(start_phi))))
    corpus, dictionary = artm.BatchVectorizer(data_path=str(batches), data_format="batches"), artm.Dictionary()
    dictionary.gather(str(batches), str(work / "pairs.txt") if tau else None, "vocab")
    model = artm.ARTM(num_topics=topics, dictionary=dictionary, num_processors=os.cpu_count(), num_document_passes=10)
    if tau:
        model.regularizers.add(artm.ImproveCoherencePhiRegularizer(name="coherence", tau=tau, dictionary=dictionary))
    layout, phi = model.master.attach_model(model.model_pwt)
    phi[:] = start_phi[list(map(int, layout.token))]
    seconds = []
    for number in range(passes):
        started = time.perf_counter()
        model.fit_offline(corpus, num_collection_passes=1)
        seconds.append(time.perf_counter() - started)
        if number in (0, passes - 1):
            frame = model.get_phi()
            words = [int(token[-1] if isinstance(token, tuple) else token) for token in frame.index]
            np.save(work / f"bigartm{number + 1}.npy", frame.to_numpy()[np.argsort(words)])
    return {"seconds_a_pass": float(np.median(seconds))}


def tomotopy(work: Path, topics: int, passes: int) -> dict[str, float]:
    import tomotopy

    model = tomotopy.LDAModel(k=topics, seed=1)
    for document in documents_of(work):
        model.add_doc([str(word) for word, count in document for _ in range(count)])
    model.train(0, workers=os.cpu_count())
    started = time.perf_counter()
    model.train(passes, workers=os.cpu_count())
    seconds = time.perf_counter() - started
    phi = np.array([model.get_topic_word_dist(topic) for topic in range(topics)]).T
    np.save(work / "tomotopy.npy", phi[np.argsort(list(map(int, model.used_vocabs)))])
    return {"seconds_a_pass": seconds / passes}


if __name__ == "__main__":
    peer, folder = {"bigartm": bigartm, "tomotopy": tomotopy}[sys.argv[1]], Path(sys.argv[2]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # BigARTM writes its logs into the working directory
        print(json.dumps(peer(folder, int(sys.argv[3]), int(sys.argv[4]), *map(float, sys.argv[5:]))))
