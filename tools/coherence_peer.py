"""Times topica or gensim, in the peers' environment. Loading the texts and gensim's dictionary are not timed.

Arguments: the peer, the corpus, and a JSON file of [measure, topics] jobs. Prints [seconds, scores] for each job.
"""

import json
import sys
import time
from pathlib import Path


def main() -> None:
    peer, corpus, jobs = sys.argv[1:]
    with open(corpus, encoding="utf-8") as lines:
        texts = [list(map(sys.intern, line.split())) for line in lines]
    if peer == "gensim":
        from gensim.corpora import Dictionary
        from gensim.models import CoherenceModel

        dictionary = Dictionary(texts)

        def score(measure: str, topics: list[list[str]]) -> list[float]:
            model = CoherenceModel(topics=topics, texts=texts, dictionary=dictionary, coherence=measure, processes=2)
            return model.get_coherence_per_topic()
    else:
        import topica

        def score(measure: str, topics: list[list[str]]) -> list[float]:
            return topica.coherence(topics, texts, coherence_type=measure)

    results = []
    for measure, topics in json.loads(Path(jobs).read_text()):
        start = time.perf_counter()
        scores = score(measure, topics)
        results.append([time.perf_counter() - start, list(map(float, scores))])
    print(json.dumps(results))


if __name__ == "__main__":
    main()
