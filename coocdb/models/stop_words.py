"""Words that say nothing of a subject, in English and Russian."""

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

_SUBJECTS_IN_SCIKIT_LEARN = "amount bill cry detail empty fire interest mill system thick thin"
_ENGLISH = """
ain't aren't can't couldn't didn't doesn't don't hadn't hasn't haven't isn't shouldn't wasn't weren't won't wouldn't
he'd he'll he's here's i'd i'll i'm i've it'll it's let's she'd she'll she's that's there's they'd they'll they're
they've we'd we'll we're we've what's who's you'd you'll you're you've
aren couldn didn doesn don hadn hasn haven isn ll shouldn ve wasn weren wouldn
did does doing got having just like really said say says shall
"""
_RUSSIAN = """
без близ вместо вне во вокруг для до за из изо ко кроме между на над об обо около от перед по под после при про против
ради со среди через
будто бы ведь вот да даже если же зато ибо или именно итак как когда ли либо лишь ну не нет ни но однако пока поскольку
потому поэтому причем пусть разве словно также тоже только хоть хотя чем что чтоб чтобы
меня мне мной мы нас нам нами ты тебя тебе тобой вы вас вам вами он его него ему нему им ним нем она ее нее ей ней ею
нею оно они их них ими ними себя себе собой кто кого кому кем ком чего чему никто ничто ничего нечто некто
тот та то те того той тому тем теми том ту тех этот эта это эти этого этой этому этим этими этом эту этих
весь вся все всего всей всему всем всеми всю всех сам сама само сами самого самому самим самих саму
один одна одно одни одного одной одному одним одном одну одних два две двух три трех
быть был была было были буду будешь будет будем будете будут есть мочь могу может можем можете могут мог могла могло
могли можно нельзя надо нужно должен должна должно должны стать стал стала стало стали являться является являются
иметь имеет имеют
более больше менее меньше вдруг вообще всегда где зачем здесь затем иногда куда откуда много несколько никогда опять
очень почему почти потом просто раз сейчас совсем сколько столько так там теперь тогда туда тут уж уже еще конечно
например нибудь наш ваш
"""
_RUSSIAN_PRONOUN_STEMS = "котор некотор так как друг кажд сам люб мо тво сво наш ваш"
_RUSSIAN_PRONOUN_ENDINGS = "ый ой ий ая ое ые ие ого ому ым им ом ую ых их ыми ими й я е и его ему ей ем ю а у"
_NOUNS_AMONG_THEM = "друга другу друге другом любим"

_STOP_WORDS = {
    *ENGLISH_STOP_WORDS,
    *_ENGLISH.split(),
    *_RUSSIAN.split(),
    *(stem + ending for stem in _RUSSIAN_PRONOUN_STEMS.split() for ending in _RUSSIAN_PRONOUN_ENDINGS.split()),
} - {*_SUBJECTS_IN_SCIKIT_LEARN.split(), *_NOUNS_AMONG_THEM.split()}
_FIRST_IDEOGRAPHIC = "\u2e80"  # from here on, one character can be a word


def carries_meaning(term: str) -> bool:
    """False for stop words, single letters, and terms without a letter."""
    if len(term) < 2 and term < _FIRST_IDEOGRAPHIC:
        return False
    return term.lower().replace("ё", "е") not in _STOP_WORDS and (term.isalpha() or any(map(str.isalpha, term)))
