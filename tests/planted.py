"""A corpus of four themes in two families, in two languages, with labels."""

import json

import numpy as np

import coocdb

THEMES = {"sea": "water", "lake": "water", "sky": "air", "wind": "air"}


def theme_of(word):
    return word.rstrip("0123456789")


def planted_records(n_documents=200, seed=0, length=20, mixing=0.08):
    random, records = np.random.default_rng(seed), []
    for theme in list(THEMES) * (n_documents // 4):
        (sibling,) = (other for other in THEMES if other != theme and THEMES[other] == THEMES[theme])
        words = [
            f"{sibling if random.random() < mixing else theme}{number}" for number in random.integers(12, size=length)
        ]
        records.append({"text": " ".join(words), "other": " ".join(f"и{word}" for word in words[1:]), "label": theme})
    return records


def planted_texts(**options):
    return [record["text"] for record in planted_records(**options)]


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def planted_store(folder, **options):
    store = coocdb.create(folder / "planted.cooc")
    file = write_records(folder / "planted.jsonl", planted_records(**options))
    store.add_files([file], text_field="text", field="other", tag_field="label")
    return store
