"""The explorer page and the API docs, in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

import coocdb
from tests.serving import served
from tests.support import documents_of

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = "gpu", "quic", "background-networking", "component-update", "sync"
MARKUP = '<img src=x onerror="document.title=1">&amp;'

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="the browser tests need chromium on the PATH")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explored") / "s.cooc"
    with coocdb.create(folder, window=2) as store:
        store.add(documents_of("the owl elk / the owl the / the ant bee / ant bee cod") * 25)
        store.add([["owl", "fox"], ["owl", "fox"], [MARKUP, "yak", "x" * 300], [MARKUP, "yak", "x" * 300]], MARKUP)
        model = coocdb.TopicModel(vocabulary=[entry.word for entry in store.terms()])
        coocdb.TopicHierarchy((2, 4), model).fit(store).save(folder.parent / "m")
    return folder


@pytest.fixture(scope="module")
def url(folder):
    with served(folder, "--model", folder.parent / "m") as client:
        yield str(client.base_url)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--no-first-run", "--no-proxy-server", *(f"--disable-{flag}" for flag in FLAGS)]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@contextmanager
def page_at(browser, url, **options):
    """A page that must have no script error, break no content policy, and ask nothing of anyone else."""
    with browser.new_context(base_url=url, **options) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or faults.append(request.url))
        yield page
        assert faults == []


@pytest.fixture
def page(browser, url):
    with page_at(browser, url) as page:
        yield page


def neighbors_in(page):
    return page.locator("#neighbors tbody th")


def test_from_a_word_to_its_passages_by_keyboard_alone(page, folder):
    page.goto("/")
    expect(page.locator("#starters a").first).to_have_text("the")
    page.keyboard.press("/")
    page.keyboard.type("OW")
    expect(page.locator("#completions option")).to_have_attribute("value", "owl")
    page.keyboard.type("L\n")
    with coocdb.open(folder) as store:
        by_dice, by_pmi = ([one.word for one in store.neighbors("owl", 15, name)] for name in ("logdice", "ppmi"))
    assert by_dice != by_pmi
    expect(neighbors_in(page)).to_have_text(by_dice)
    expect(page.locator("#graph a text")).to_have_text(by_dice)
    for key in "Tab", "ArrowDown":
        page.keyboard.press(key)
    expect(neighbors_in(page)).to_have_text(by_pmi)
    for key in "Tab", "Tab", "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#passages mark")).to_have_text(["owl fox"] * 2)
    page.go_back()
    page.go_back()
    expect(neighbors_in(page)).to_have_text(by_dice)


def test_a_node_of_the_graph_leads_to_all_its_passages(page):
    page.goto("/#word=owl")
    page.locator("#graph a", has_text="elk").locator("circle").click()
    expect(page.locator("#passages h2")).to_contain_text("25 times in 25 documents")
    page.get_by_role("button", name="More passages").click()
    expect(page.locator("#passages mark")).to_have_text(["owl elk"] * 25)
    expect(page.get_by_role("button", name="More passages")).to_be_hidden()


def test_a_mistyped_word_gets_suggestions(page):
    page.goto("/#word=elq")
    expect(page.get_by_role("alert")).to_contain_text("no term 'elq'")
    page.get_by_role("link", name="elk").click()
    expect(page.locator("#neighbors h2")).to_have_text("Neighbours of elk")
    expect(page.locator("#problem")).to_be_empty()


def test_pasted_topics_get_scores_and_a_heat_map(page, folder):
    page.goto("/#view=coherence")
    page.get_by_label("Topics, one a line").fill("owl elk zzz\nant, bee, cod\n")
    page.keyboard.press("Control+Enter")
    with coocdb.open(folder) as store:
        report = store.coherence([["owl", "elk", "zzz"], ["ant", "bee", "cod"]])
        pair = store.explain(["ant", "bee", "cod"]).pairs[0]
    expect(page.locator("#scores td:nth-child(2)")).to_have_text([f"{score:.3f}" for score in report.scores])
    expect(page.locator("#scores del")).to_have_text("zzz")
    page.get_by_label("Heat map of topic 1").click()
    expect(page.locator("#heat tbody th")).to_have_text(["ant", "bee", "cod"])
    expect(page.locator("#heat tbody a").first).to_have_text(f"{pair.score:.2f}")
    page.locator("#heat tbody a").first.click()
    expect(page.locator("#passages mark").first).to_have_text("ant bee")


def test_the_topic_tree_opens_by_keyboard_and_leads_to_similar_words(page, folder):
    model = coocdb.load_model(folder.parent / "m")
    parent = max(model.tree(), key=lambda node: len(node["children"]))
    page.goto("/#view=model")
    expect(page.locator("#tree summary:visible")).to_have_count(2)
    branch = page.locator("#tree > details").nth(parent["topic"])
    branch.locator("summary").first.press("Enter")
    expect(branch.locator("details > summary > bdi")).to_have_text(
        [" ".join(child["words"][:8]) or "(collapsed)" for child in parent["children"]]
    )
    branch.get_by_role("link").first.press("Enter")
    similar = coocdb.WordVectors.of(model).similar(parent["words"][0], 8)
    expect(page.locator("#similar tbody th")).to_have_text([one.word for one in similar])


def test_users_text_stays_text_and_fits_a_phone(browser, url):
    with page_at(browser, url, viewport={"width": 360, "height": 740}) as page:

        def assert_shown(*selectors):
            for selector in selectors:
                expect(page.locator(selector)).to_contain_text(MARKUP)
            assert page.locator("img").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 360

        page.goto("/#word=yak")
        page.locator("#neighbors").get_by_role("link", name=MARKUP, exact=True).click()
        assert_shown("#neighbors", "#graph", "#similar", "#passages h2", "#passages li:first-child small")
        page.get_by_label("Word", exact=True).fill(f"{MARKUP}unknown")
        page.keyboard.press("Enter")
        assert_shown("#problem")
        page.get_by_role("link", name="Model").click()
        assert_shown("#tree")
        page.get_by_role("button", name="Score these topics").click()
        page.locator("#scores tr", has_text="onerror").get_by_role("button").first.click()
        assert_shown("#scores", "#heat")


def test_the_api_docs_work_offline(page):
    page.goto("/docs")
    page.get_by_text("/info", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"documents": 104')


def test_the_page_works_behind_a_token(browser, folder):
    token = "0123456789abcdef"
    with (
        served(folder, "--token", token) as client,
        page_at(browser, str(client.base_url), http_credentials={"username": "", "password": token}) as page,
    ):
        page.goto("/#word=cod")
        expect(neighbors_in(page)).to_have_count(2)
        expect(page.get_by_role("link", name="Model")).to_be_hidden()
