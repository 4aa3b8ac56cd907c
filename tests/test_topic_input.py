import gzip
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

import coocdb
from coocdb import InputError, UsageError
from coocdb.coherence.topics import read_topics
from tests.support import cli, documents_of

TOPICS = [["owl", "elk", "fox"], ["ant", "bee", "cod"]]
WEIGHTED = [list(zip(topic, (0.5, 0.3, 0.2), strict=True)) for topic in TOPICS]
TERMS = ["fox", "elk", "owl", "ant", "bee", "cod"]
MATRIX = np.array([[0.2, 0.3, 0.5, 0, 0, 0], [0, 0, 0, 0.5, 0.3, 0.2]])
FORMULAS = [" + ".join(f'{weight}*"{word}"' for word, weight in topic) for topic in WEIGHTED]


def words_of(*arguments):
    return [topic.words for topic in read_topics(*arguments)]


@pytest.fixture
def d0(store):
    store.add(documents_of("owl elk / owl fox / ant bee / ant cod"))
    return store


@pytest.mark.parametrize(
    "given",
    [
        np.array(TOPICS),
        [tuple(topic) for topic in TOPICS],
        [[" owl", "", "elk", None, "fox", float("nan")], TOPICS[1]],
        [topic[::-1] for topic in WEIGHTED],
        [[(weight, word) for word, weight in topic] for topic in WEIGHTED],
        [dict(topic) for topic in WEIGHTED],
        [[{"word": word, "weight": weight} for word, weight in topic] for topic in WEIGHTED],
        {"birds": TOPICS[0], "words": TOPICS[1]},
        {"topics": TOPICS, "perplexity": 3},
        [{"id": 0, "words": TOPICS[0]}, {"id": 1, "words": TOPICS[1]}],
        list(enumerate(WEIGHTED)),
        list(enumerate(FORMULAS)),
        [(topic, -1.5) for topic in WEIGHTED],
        SimpleNamespace(components_=MATRIX, terms_=TERMS),
        SimpleNamespace(get_topics=lambda: MATRIX, id2word=dict(enumerate(TERMS))),
        SimpleNamespace(get_topics=lambda: -MATRIX, id2word=dict(enumerate(TERMS)), projection=None),
        SimpleNamespace(k=2, global_step=1, used_vocabs=TERMS, get_topic_words=lambda one, top_n: WEIGHTED[one]),
        SimpleNamespace(topic_representations_={-1: [("the", 1)], 0: [*WEIGHTED[0], ("", 1e-5)], 1: WEIGHTED[1]}),
    ],
)
def test_objects(given):
    assert words_of(given) == TOPICS


@pytest.mark.parametrize("matrix", [MATRIX, MATRIX.T, MATRIX.tolist(), (MATRIX * 10).astype(int), csr_array(MATRIX)])
@pytest.mark.parametrize("vocabulary", [TERMS, np.array(TERMS), {term: TERMS.index(term) for term in sorted(TERMS)}])
def test_matrices(matrix, vocabulary):
    assert words_of(matrix, vocabulary, 10) == TOPICS


@pytest.mark.parametrize("topic", [TOPICS[0], WEIGHTED[0], dict(WEIGHTED[0])])
def test_a_single_topic(topic):
    assert words_of(topic) == TOPICS[:1]


def test_scikit_learn(d0):
    texts = ["owl owl owl elk elk fox", "ant ant ant bee bee cod"]
    pipeline = make_pipeline(CountVectorizer(), LatentDirichletAllocation(2, random_state=0)).fit(texts)
    for report in (d0.coherence(pipeline, top=3), d0.coherence(pipeline[1], vocabulary=pipeline[0], top=3)):
        assert sorted(topic.words for topic in report.topics) == sorted(TOPICS)


def test_our_own_model(d0):
    model = coocdb.TopicModel(n_topics=2, n_passes=3, random_state=0).fit(d0)
    assert d0.coherence(model, top=3) == d0.coherence(model.top_words(3), top=3)


def test_repeats_and_padding_do_not_use_up_the_top(d0):
    padded = ["owl", "", *["Owl", "OWL", "owl"] * 4, "elk", "fox"]
    assert d0.coherence([padded], top=2) == d0.coherence([["owl", "elk"]], top=2)


@pytest.mark.parametrize(
    ("given", "vocabulary", "message"),
    [
        ([], None, "no topics"),
        ([["owl"], ["elk", "ELK"]], None, "No topic has two"),
        (["owl elk", "ant bee"], None, "list of words"),
        ([{"owl", "elk"}], None, "no order"),
        ([[3, 4]], None, "not a word"),
        (LatentDirichletAllocation(), TERMS, "has been fitted"),
        (MATRIX, None, "Pass vocabulary="),
        (MATRIX, TERMS[:5], "must agree"),
        (MATRIX, CountVectorizer(), "fitted one"),
        (MATRIX * np.nan, TERMS, "NaN"),
    ],
)
def test_bad_topics_are_named(d0, given, vocabulary, message):
    with pytest.raises(UsageError, match=message):
        d0.coherence(given, vocabulary=vocabulary)


@pytest.mark.parametrize(
    "text",
    [
        "owl elk fox\nant bee cod",
        "\ufeff# my model\r\n\r\nowl  elk fox \r\nant bee cod\r\n",
        "owl,elk,fox,,\n,,,,\nant, bee, cod\n",
        '"owl";"elk";"fox"\nant\tbee\tcod\n',
        "owl , elk , fox\nant , bee , cod\n",
        "owl elk fox\t2.5\nant bee cod\t3\n",
        "0\t0.05\towl elk fox \n1\t0.05\tant bee cod \n",
        "0 owl elk fox\n1 ant bee cod\n",
        "Topic 0: owl, elk, fox\nTopic #1: ant bee cod\n",
        "Topic #0:\nowl elk fox\nTopic #1:\nant bee cod\n",
        "1. owl elk fox\n2. ant bee cod\n",
        "owl:0.5 elk:0.3 fox:0.2\nant (0.5), bee (0.3), cod (0.2)\n",
        "\n".join(map(str, enumerate(FORMULAS))),
        "\n".join(map(str, TOPICS)),
        str(TOPICS),
        "word3\tword2\tword1\ttopic\nfox\telk\towl\t0\ncod\tbee\tant\t1\n",
        "```csv\nsep=,\nowl,elk,fox\nant,bee,cod\n```\n",
        "My model,,\n\ntopic,words,remarks\n0,owl elk fox,good one\n1,ant bee cod,\n",
        "fox,elk,owl,ant,bee,cod\n0.2,0.3,0.5,0,0,0\n0,0,0,0.5,0.3,0.2\n",
        ",fox,elk,owl,ant,bee,cod\n0,0.2,0.3,0.5,0,0,0\n1,0,0,0,0.5,0.3,0.2\n",
        ";topic_0;topic_1\nfox;0,2;0\nelk;0,3;0\nowl;0,5;0\nant;0;0,5\nbee;0;0,3\ncod;0;2E-1\n",
        ",0,1,2\n0,owl,elk,fox\n1,ant,bee,cod\n",
        "topic,word1,word2,word3\na,owl,elk,fox\nb,ant,bee,cod\n",
        'topic,words\n0,"owl, elk, fox"\n1,ant bee cod\n',
        "topic,words\n0,owl,elk,fox\n1,ant,bee,cod\n",
        "Topic 1,Topic 2\nowl,ant\nelk,bee\nfox,cod\n",
        "topic,term,beta\n1,fox,0.2\n1,owl,0.5\n1,elk,0.3\n2,ant,0.5\n2,bee,0.3\n2,cod,2e-1\n",
        f'Topic,Count,Name,Representation\n-1,9,x,"{TERMS}"\n0,5,y,"{TOPICS[0]}"\n1,4,z,"{TOPICS[1]}"\n',
        '[["owl", "elk", "fox"],\n ["ant", "bee", "cod"]]',
        '["owl", "elk", "fox"]\n["ant", "bee", "cod"]\n',
        '{"topic_representations": {"-1": [["a", 1]], "0": [["owl", 3], ["elk", 2], ["fox", 1]], '
        '"1": [["ant", 3], ["bee", 2], ["cod", 1]]}}',
    ],
)
def test_files(tmp_path, text):
    (tmp_path / "topics").write_bytes(text.encode())
    assert words_of(tmp_path / "topics") == TOPICS


@pytest.mark.parametrize(
    ("text", "topics"),
    [
        ("new york,city\nsan jose\tbay", [["new york", "city"], ["san jose", "bay"]]),
        ("#if 2007 1,000 , of\n2006,2007,may", [["#if", "2007", "1,000", ",", "of"], ["2006", "2007", "may"]]),
        ("word term token\nowl elk fox", [["word", "term", "token"], TOPICS[0]]),
        ("topic words score name\nowl elk fox ant", [["topic", "words", "score", "name"], [*TOPICS[0], "ant"]]),
        ("1 2 3\n2 4 8", [["1", "2", "3"], ["2", "4", "8"]]),
    ],
)
def test_words_that_look_like_layout(tmp_path, text, topics):
    (tmp_path / "topics.gz").write_bytes(gzip.compress(text.encode()))
    assert words_of(tmp_path / "topics.gz") == topics


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n,,\n", "is empty"),
        (b"0.5 0.3 0.2\n0.1 0.1 0.8", "weights without their words"),
        (b"My model\nowl,elk,fox\nant,bee,cod", "'My model' may be a title"),
        (b'"owl\nelk",fox', "quote is left open"),
        (b"topic,word,weight\n", "is empty"),
        (b'0\t"owl\nelk"\tfox', "quote is left open"),
        (b"[]", "no topics"),
        (b'[["owl",\n"elk"', "line 2: not valid JSON"),
        (b"owl elk\ncaf\xe9 tea", "line 2: .* not UTF-8"),
        ("owl elk".encode("utf-16"), "UTF-8"),
        (b"topic,word,weight\n0,owl,high\n0,elk,low", "'high' is not a number"),
    ],
)
def test_bad_files_are_named(tmp_path, content, message):
    (tmp_path / "topics.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"topics.txt.*{message}"):
        read_topics(tmp_path / "topics.txt")


def score(store, *options, topics="owl elk\nowl elk zzz"):
    return cli("coherence", store.path, "-", *options, stdin=topics.encode())


def test_the_command_shows_two_measures_by_default(d0):
    answer = score(d0, "--json").json
    assert (answer["mean"], answer["generation"]) == (pytest.approx(0, abs=1e-9), 1)
    assert [(topic["score"], topic["missing"]) for topic in answer["topics"]] == [
        (pytest.approx(0.5), []),
        (pytest.approx(-0.5), ["zzz"]),
    ]
    assert answer["topics"][0]["scores"]["ppmi_df"] == pytest.approx(np.log(2))
    table = [line.split() for line in score(d0).out.splitlines()]
    assert table[0] == ["topic", "c_npmi", "ppmi_df", "words"]
    assert table[2] == ["1", "-0.5000", "0.2310", "owl", "elk", "[zzz]"]


def test_the_command_gives_each_measure_its_options(d0):
    answer = score(d0, "--measure", "c_v,ppmi_tf", "--width", "document", "--shift", 2, "--top", "2,3", "--json").json
    for name, options in (("c_v", {"width": "document"}), ("ppmi_tf", {"shift": 2})):
        assert (
            answer["measures"][name]["mean"]
            == d0.coherence([["owl", "elk"], ["owl", "elk", "z"]], name, top=[2, 3], **options).mean
        )
    assert len(score(d0, "--measure", "all", "--top", 0, "--json").json["measures"]) == 8


def test_the_default_table_survives_phrases(d0):
    outcome = score(d0, topics="owl elk,owl")
    assert (outcome.code, "ppmi_df" in outcome.out, "'owl elk' is a phrase" in outcome.err) == (0, False, True)
    assert score(d0, "--measure", "c_npmi,ppmi_df", topics="owl elk,owl").code == 1


def test_the_command_explains_and_plots(d0, tmp_path):
    assert score(d0, "--explain", 1, "--json").json["explanation"]["weakest"] == "zzz"
    assert ["owl", "elk", "0.5000", "1"] in [line.split() for line in score(d0, "--explain", 0).out.splitlines()]
    assert "topic 1" in score(d0, "--plot", tmp_path / "map.svg", topics="owl elk\nowl elk $\\z$").err
    assert "$\\z$ (missing)" in (tmp_path / "map.svg").read_text()
    assert "--overwrite" in score(d0, "--plot", tmp_path / "map.svg").err
    assert score(d0, "--plot", tmp_path / "map.svg", "--overwrite").code == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--width", 0], "1 or more"),
        (["--width", "wide"], "not 'wide'"),
        (["--measure", "pmi_df", "--width", 5], "takes no width"),
        (["--shift", 0], "above 0"),
        (["--top", "x"], "from 2 to"),
        (["--explain", 7], "no topic '7'"),
        (["--plot", "map.bmp3"], "End it in .png"),
        (["--missing", "raise"], "no term 'zzz'"),
    ],
)
def test_the_command_names_mistakes(d0, options, message):
    outcome = score(d0, *options)
    assert (outcome.code, outcome.out) == (1, "")
    assert message in outcome.err
