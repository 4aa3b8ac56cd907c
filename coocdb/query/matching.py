"""Finding what a word or phrase from elsewhere stands for in a store."""

import re
from collections.abc import Collection, Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np

from coocdb.query.view import ModalityView, is_encodable
from coocdb.settings import MAX_TOKEN_BYTES

_JOINERS = re.compile(r"[\s_]+")


class Match(NamedTuple):
    """One term, or the terms of a phrase. Without `term_ids`, the store lacks the word or a part of it."""

    text: str
    term_ids: tuple[int, ...]


class Matcher:
    """Takes the first of these that the store has: the word as given; with underscores for spaces or the reverse;
    either in lower, title or upper case; its tokens, as a phrase.
    """

    def __init__(self) -> None:
        self._terms: dict[str, Match] = {}  # an id never passes to another text, so this outlasts generations

    def match(self, view: ModalityView, words: Collection[str]) -> dict[str, Match]:
        normalize = view.catalog.settings.normalize
        texts = {word: normalize(word) for word in words}
        held = self._held(view, texts.values())
        matches = {word: held[text] for word, text in texts.items() if text in held}
        if len(matches) == len(texts):
            return matches
        tokens = _tokens(view, [word for word in texts if word not in matches])
        spellings = {
            one: [normalize(spelling) for spelling in _spellings(one)]
            for word, parts in tokens.items()
            for one in (word, *parts)
        }
        held = self._held(view, (text for some in spellings.values() for text in some))
        terms = {one: next((text for text in some if text in held), "") for one, some in spellings.items()}
        for word, parts in tokens.items():
            found = [terms[word]] if terms[word] or len(parts) < 2 else [terms[part] for part in parts]
            if all(found):
                matches[word] = Match(" ".join(found), tuple(held[text].term_ids[0] for text in found))
            else:
                matches[word] = Match(_JOINERS.sub(" ", texts[word].lower()), ())
        return matches

    def _held(self, view: ModalityView, texts: Iterable[str]) -> dict[str, Match]:
        """Those texts that are terms of this generation. Reads no totals."""
        wanted = set(texts)
        held = _in_sections(view, list(filter(None, map(self._terms.get, wanted))))
        asked = [text for text in wanted.difference(held) if 0 < len(text) <= MAX_TOKEN_BYTES and is_encodable(text)]
        if asked:
            term_ids = view.catalog.term_ids(view.modality_id, sorted(asked))
            found = _in_sections(view, [Match(text, (term_id,)) for text, term_id in term_ids.items()])
            self._terms |= found
            held |= found
        return held


def _in_sections(view: ModalityView, terms: list[Match]) -> dict[str, Match]:
    ids, held = np.array([term_id for _, (term_id,) in terms], np.int64), np.zeros(len(terms), bool)
    for section in view.sections:
        if not held.all():
            held |= section.local_ids(ids) >= 0
    return {term.text: term for term in compress(terms, held.tolist())}


def _spellings(word: str) -> list[str]:
    joined = word, _JOINERS.sub("_", word), _JOINERS.sub(" ", word)
    return [case(one) for case in (str, str.lower, str.title, str.upper) for one in joined]


def _tokens(view: ModalityView, words: list[str]) -> dict[str, list[str]]:
    """Each word as the store's tokenizer would have cut it, taking an underscore for a space."""
    tokens = {word: word.replace("_", " ").split() for word in words}
    punctuated = [word for word, parts in tokens.items() if is_encodable(word) and not all(map(str.isalnum, parts))]
    if punctuated and view.catalog.settings.tokenizer == "words":
        from coocdb.corpus.tokenizer import Tokenizer

        tokenizer = Tokenizer(view.catalog.settings)
        tokens |= {word: tokenizer.split(word.encode()).texts() for word in punctuated}
    return tokens
