import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coocdb.corpus.lexicon import Lexicon, Strings
from coocdb.corpus.objects import read_objects
from coocdb.corpus.tokenizer import Tokenizer
from coocdb.settings import Settings
from tests import twin

TRICKY = "aB'’ \n.-éİΣя中\u0301\u0338=\u00a0\u2028\x1c𝐀😀\ufe0f٣"
texts = st.text(st.sampled_from(TRICKY) | st.characters(codec="utf-8", exclude_characters="\ufeff"), max_size=200)
WORDS = Tokenizer(Settings(2, "words", True, True))
WHITESPACE = Tokenizer(Settings(2, "whitespace", False, True))


def tokens(tokenizer, text, chunk_bytes=1 << 20):
    fields = [job().fields[0] for job in read_objects([text.encode()], tokenizer, chunk_bytes)]
    return [token for one in fields for token in one.terms.texts(one.ids)]


@given(texts, st.sampled_from([6, 7, 64, 4096]))
def test_both_tokenizers_equal_their_twins_wherever_the_text_is_cut(text, chunk_bytes):
    assert tokens(WORDS, text, chunk_bytes) == twin.words(text)
    assert tokens(WHITESPACE, text, chunk_bytes) == text.split()


@given(st.text(st.sampled_from("éÅйé≠ 한'a"), max_size=20))
def test_composed_and_decomposed_text_give_the_same_words(text):
    assert tokens(WORDS, unicodedata.normalize("NFD", text)) == tokens(WORDS, text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don’t 'quote' rock'n'roll", ["don't", "quote", "rock'n'roll"]),
        ("e-mail x_1 3.14", ["e", "mail", "x", "1", "3", "14"]),
        ("हिन्दी ΟΔΟΣ ❤️", ["हिन्दी", "οδος"]),
    ],
)
def test_words(text, expected):
    assert tokens(WORDS, text) == expected


def test_lexicon_tells_apart_strings_that_differ_in_one_byte_as_it_grows():
    strings = ["a" * place + "b" + "a" * rest for place in range(40) for rest in range(40)] + ["a" * 1024]
    lexicon = Lexicon()
    assert np.array_equal(lexicon.intern(Strings.of(strings * 2)), [*range(len(strings))] * 2)
    assert lexicon.strings().texts() == strings
    assert set(lexicon.counts) == {2}
