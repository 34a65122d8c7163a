"""This module finds an article's title, author, date and text on any site's page, for `article:`.

Each field comes from the page's schema.org data or <meta> tags if they have it, and else from what the page shows near
the article's heading. A field with no good answer is None.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice

from selectolax.lexbor import LexborNode

from scraperd.page.dates import first_date
from scraperd.page.infer.metadata import PageMetadata, Text, ancestors, names_of, overlap, words_of
from scraperd.page.structured.schema_org import SchemaObject
from scraperd.page.text.visible import inner_text, one_line

_AUTHOR_TAGS = ("author", "article:author", "parsely-author", "sailthru.author", "dc.creator", "citation_author")
_DATE_TAGS = (
    "article:published_time", "og:article:published_time", "og:published_time", "datepublished", "parsely-pub-date",
    "citation_publication_date", "citation_date", "dc.date.issued", "dcterms.issued", "dcterms.created", "pubdate",
    "publishdate", "publish-date", "publish_date", "sailthru.date",
)  # fmt: skip
_VAGUE_DATE_TAGS = ("date", "dc.date", "dcterms.date", "dc.date.created")
_BYLINES = (
    "[rel~=author], [itemprop~=author], [class*=author i], [class*=byline i], [class*=autor i], [class*=auteur i]"
)
_BY = r"(?:\w+ (?=by)|(?:geschrieben|verfasst|(?:ein )?beitrag|artikel|text) )?(?:by|von|par|por|door|av|af|(?-i:di))"
_AUTHOR_LABEL = re.compile(rf"(?:{_BY}\b|(?:author|autor(?:in)?|auteur|text|автор)\s*:)[\s:]*", re.IGNORECASE)
_LEADING_BY = re.compile(r"^(?:(?i:by)|von(?! de))\s+")
_AFTER_NAME = re.compile(r"\s(?:on|am|in|vom|for|für)\s|\s(?:le|el)\s(?=\d)|\s[-–—/]\s|[|•·(\d]")
_NOT_A_NAME = re.compile(r"https?:|www\.|@|admin|^(?:no author|unknown|authors?|autor(?:in)?)$|^about |^über ", re.I)
_CONNECTIVES = frozenset({"and", "und", "et", "y", "e", "en", "&", "de", "von", "van", "der", "da", "di", "la"})
_NOT_THE_ARTICLE = re.compile(r"comment|kommentar|related|sidebar|widget|recommend|teaser|popular|latest|recent")
_UPDATED = re.compile(r"updated|modified|aktualisiert|geändert|mis à jour|actualizado", re.IGNORECASE)
_DATE_IN_URL = re.compile(r"/((?:19|20)\d\d)[/-](\d\d)[/-](\d\d)(?!\d)")
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)|\d\.\d\d?\.\d\d(?!\d)")
_TEXTS_AFTER, _TEXTS_BEFORE, _TEXTS_IN_ARTICLE = 25, 6, 400
_MAX_NAME_CHARS, _MAX_NAME_WORDS, _MAX_DATE_CHARS = 80, 8, 120


class Article:
    """The article that a page is about. Each public attribute is one field of `article:`."""

    def __init__(self, page: PageMetadata) -> None:
        self._page = page

    @cached_property
    def _described(self) -> SchemaObject | None:
        """The page's own article in its schema.org data. Others may be teasers of further articles."""
        page = self._page
        articles = page.document.schema_objects.of_type("Article") or []
        titles = [words_of(title) for title in page.titles]

        def is_like_title(article: SchemaObject) -> bool:
            headline = words_of(" ".join([*page.texts(article, "headline"), *page.texts(article, "name")][:1]))
            return any(overlap(headline, title) >= 0.5 for title in titles)

        return next(filter(is_like_title, articles), articles[0] if 0 < len(articles) < 3 else None)

    @cached_property
    def _nearby_texts(self) -> list[Text]:
        """The texts just after the heading and just before it, where a byline and a date usually stand."""
        page = self._page
        if page.heading is None:
            return []
        return [*page.texts_after_heading(_TEXTS_AFTER), *page.texts_before_heading(_TEXTS_BEFORE)]

    @property
    def title(self) -> str | None:
        page = self._page
        stated = [*map(page.without_site_name, page.texts(self._described, "headline")[:1]), *page.titles]
        is_news = any(self._described is each for each in page.document.schema_objects.of_type("NewsArticle") or ())
        if page.heading is None or (is_news and page.texts(self._described, "headline")):
            return next(iter(stated), None)
        shown = one_line(page.heading)
        # A heading often holds a kicker or a subtitle too, which the stated title leaves out.
        return next((each for each in stated if each in shown and len(each) > len(shown) / 2), shown)

    @property
    def author(self) -> str | None:
        page = self._page
        people = [_LEADING_BY.sub("", name) for name in page.texts(self._described, "author")]
        people = [name for name in people if not (page.names_site(name) or _NOT_A_NAME.search(name))]
        described = ", ".join(dict.fromkeys(people))
        names = filter(None, map(_name_in, chain(page.meta(*_AUTHOR_TAGS), self._bylines())))
        return described or next((name for name in names if not page.names_site(name)), None)

    def _bylines(self) -> Iterator[str]:
        """Yields the texts that the page marks as its author's name, or that follow a word such as "by"."""
        for node in islice(self._page.root.css(_BYLINES), 20):
            is_wrapper = node.tag in ("body", "article") or len(node.css(_BYLINES)) > 1
            if not (is_wrapper or _is_elsewhere(node)):
                link = node.css_first("a")
                yield (one_line(link) if link and len(node.css("a")) == 1 else "") or one_line(node)
        texts = [text for _, text in self._nearby_texts]
        for text, following in zip(texts, [*texts[1:], ""], strict=False):
            if len(text) <= _MAX_DATE_CHARS and (label := _AUTHOR_LABEL.match(text.lstrip("|·•–- "))):
                name = label.string[label.end() :] or following
                if all(word[0].isupper() or word in _CONNECTIVES for word in _AFTER_NAME.split(name)[0].split()):
                    yield name

    @property
    def date(self) -> str | None:
        language = self._page.document.language
        dates = (first_date(text, language) for text in self._date_texts())
        return next((date for date in dates if date and date >= "1900" and not date.startswith("1970-01-01")), None)

    def _date_texts(self) -> Iterator[str]:
        """Yields the texts that may hold the date of publication, the most reliable first."""
        page = self._page
        yield from page.texts(self._described, "datePublished")
        yield from page.meta(*_DATE_TAGS)
        for web_page in page.document.schema_objects.of_type("WebPage") or ():
            yield from page.texts(web_page, "datePublished")
        if in_url := _DATE_IN_URL.search(page.document.url.target):
            yield "-".join(in_url.groups())
        yield from _shown_dates(self._nearby_texts)
        yield from page.meta(*_VAGUE_DATE_TAGS)
        yield from page.texts(self._described, "dateCreated")
        if page.heading:
            texts = islice(page.texts_after_heading(_TEXTS_IN_ARTICLE), _TEXTS_AFTER, None)
            yield from _shown_dates([each for each in texts if len(each[1]) <= _MAX_DATE_CHARS // 2])

    @property
    def text(self) -> str | None:
        main = self._page.document.main
        return (inner_text(main.node) or None) if main else None


def _name_in(text: str) -> str | None:
    """Returns the name in a byline, without the words around it, or None if the text is no name."""
    label = _AUTHOR_LABEL.match(text)
    name = _AFTER_NAME.split(text[label.end() :] if label else text)[0].strip(" ,:;")
    is_name = 1 < len(name) <= _MAX_NAME_CHARS and len(name.split()) <= _MAX_NAME_WORDS
    return name if is_name and not _NOT_A_NAME.search(name) else None


def _shown_dates(texts: list[Text]) -> Iterator[str]:
    """Yields the short texts that have a year, and the `datetime` of any <time> around them. Updates come last."""
    updates = []
    for (element, text), (_, label) in zip(texts, [(None, ""), *texts], strict=False):
        time = next((each for each in ancestors(element, 2) if each.tag == "time"), None)
        written = (time.attrs.sget("datetime") if time else "") or text
        if len(written) <= _MAX_DATE_CHARS and _YEAR.search(written) and not _is_elsewhere(element):
            if update := _UPDATED.search(text):
                updates.append(written)
                yield text[: update.start()]
            elif _UPDATED.search(label) and not _YEAR.search(label):
                updates.append(written)
            else:
                yield written
    yield from updates


def _is_elsewhere(node: LexborNode) -> bool:
    """Says whether an element belongs to a comment, a sidebar or the teaser of another article."""
    return any(each.tag in ("aside", "nav") or _NOT_THE_ARTICLE.search(names_of(each)) for each in ancestors(node, 5))
