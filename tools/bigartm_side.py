"""BigARTM 0.10.1's side of bench_formats.py. It runs in BigARTM's own environment, on a job read from a JSON file.

Each task counts a Vowpal Wabbit file, then loads coocdb's files and scores a small model's topics with them.
"""

import json
import os
import sys
from pathlib import Path

import artm
from artm.wrapper import LibArtm, constants, messages_pb2

NAMES = ("cooc_tf", "cooc_df", "ppmi_tf", "ppmi_df")


def run(corpus, ours, theirs, window, min_tf, min_df, modality):
    Path(theirs, "batches").mkdir(parents=True)
    os.chdir(theirs)  # BigARTM writes logs and spill files into the working directory
    config = messages_pb2.CollectionParserConfig(
        format=constants.CollectionParserConfig_CollectionFormat_VowpalWabbit,
        docword_file_path=corpus,
        vocab_file_path=f"{ours}/vocab.txt",
        target_folder="batches",
        gather_cooc=True,
        gather_cooc_tf=True,
        gather_cooc_df=True,
        cooc_window_width=window,
        cooc_min_tf=min_tf,
        cooc_min_df=min_df,
        **{f"{name}_file_path": f"{theirs}/{name}" for name in NAMES},
    )
    LibArtm().ArtmParseCollection(config)
    batches = artm.BatchVectorizer(data_path="batches", data_format="batches")
    words = artm.Dictionary()
    words.gather("batches")
    model = artm.ARTM(num_topics=4, dictionary=words, seed=1)
    dictionaries = {name: artm.Dictionary() for name in NAMES}
    for name, dictionary in dictionaries.items():
        dictionary.gather("batches", cooc_file_path=f"{ours}/{name}.txt", vocab_file_path=f"{ours}/vocab.txt")
        model.scores.add(artm.TopTokensScore(name=name, class_id=modality, num_tokens=10, dictionary=dictionary))
    model.fit_offline(batches, num_collection_passes=3)
    scores = {name: model.score_tracker[name] for name in NAMES}
    return {
        name: [(score.last_tokens[topic], value) for topic, value in score.last_coherence.items()]
        for name, score in scores.items()
    }


if __name__ == "__main__":
    tasks = json.loads(Path(sys.argv[1]).read_text())
    print(json.dumps([run(**task) for task in tasks]))
