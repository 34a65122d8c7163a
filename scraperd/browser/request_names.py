"""Guesses from a request's URL what a page makes it for, so that a lost advert is not taken for lost data.

A name is weak evidence. The engine overrules it when it sees that a page's values came from a similar request.
"""

import re
from enum import Enum, auto


class Purpose(Enum):
    """What a request seems to be for."""

    TRACKING = auto()  # Analytics, adverts and error reports.
    LIKELY_TRACKING = auto()  # Its name is common among trackers, but some sites use it for data, as in /api/events.
    UPDATES = auto()  # A long poll, which a server holds open until there is news.
    ACCOUNT = auto()  # It asks who the visitor is, and is refused if the visitor has not logged in.
    EXTRA = auto()  # A part of the page that tasks seldom want, such as recommendations or a chat.
    UNKNOWN = auto()


_WORDS = {
    Purpose.TRACKING: """
        adnxs adsbygoogle adserver adservice adsystem advertising amplitude analytics beacon bugsnag chartbeat clarity
        cloudflareinsights criteo datadoghq doubleclick fbevents googleadservices googlesyndication googletagmanager
        googletagservices gtag gtm hotjar matomo mixpanel monorail newrelic openrtb optimizely outbrain pagead pageview
        piwik plausible posthog prebid pubads pubmatic quantserve rubiconproject rum scorecardresearch sentry taboola
        telemetry""",
    Purpose.LIKELY_TRACKING: """
        ad ads advert adverts banner banners collect consent counter event events heartbeat hit impression impressions
        insights keepalive log logger logging logs metric metrics ping pixel segment sponsored stat stats track tracker
        tracking vitals""",
    Purpose.UPDATES: """
        bus channel comet cometd listen live longpoll longpolling notifications notify poll polling presence push
        realtime signalr socket sockjs sse stream subscribe sync updates wait watch""",
    Purpose.ACCOUNT: "account auth customer identity me profile session user userinfo viewer whoami",
    Purpose.EXTRA: """
        basket cart chat experiments flags newsletter promo promotions recently recommend recommendation
        recommendations recommended related similar suggest suggestions survey widget widgets wishlist""",
}
_PURPOSES = {purpose: frozenset(words.split()) for purpose, words in _WORDS.items()}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def words_in(text: str) -> set[str]:
    """Returns the words of a name or a URL in lower case. `getPrice_v2` has get, price and v."""
    return {word.lower() for word in _WORD.findall(text)}


def purpose_of(url: str, page_url: str) -> Purpose:
    """Judges a request by the words of its host and its path, apart from those that the page's own URL has too."""
    words = words_in(_without_query(url)) - words_in(_without_query(page_url))
    return next((purpose for purpose, known in _PURPOSES.items() if words & known), Purpose.UNKNOWN)


def endpoint_of(url: str) -> str:
    """Returns a URL without its query, its ids and its page numbers, so that the requests to one API look alike."""
    host, *segments = _without_query(url).split("/")
    return "/".join([host, *("*" if re.search(r"\d", segment) else segment for segment in segments)])


def _without_query(url: str) -> str:
    """Returns the host and the path of a URL, which may have been cut short."""
    return re.split("[?#]", url.partition("://")[2], maxsplit=1)[0]
