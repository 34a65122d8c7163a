"""This module recognizes the links that would log a user out, by their URL and by what they say."""

import re
from urllib.parse import unquote

from selectolax.lexbor import LexborNode

from scraperd.model.urls import Url, parse_url
from scraperd.page.document import Document

_MAX_LABEL_WORDS = 4

CAMEL_CASE_BREAK = re.compile("(?<=[a-z])(?=[A-Z])")
# A word may precede "logout", as in "mylogout", but "blog", "catalog" and "design" must not supply its first half.
_LOGOUT_NAME = re.compile(
    r"(?:(?<![a-z])(?:log|sign)[-_+ ]|(?<!\bb)(?<!cata|.ana|.dia)log|(?<!de|as)sign)(?:out|off)(?![a-z]|-[a-z])"
    r"|(?<![a-z])(?:abmelden|ausloggen|uitloggen|d[eé]connexion|cerrar[-_]?sesi[oó]n|wyloguj|logga[-_]?ut)(?![a-z]|-[a-z])",
    re.IGNORECASE,
)
_LOGOUT_PHRASE = re.compile(
    r"\b(?:(?:log|sign)[- ]?(?:me )?(?:out|off)|end session|abmelden|ausloggen|uitloggen|afmelden|d[eé]connexion"
    r"|d[eé]connecter|cerrar (?:la )?sesi[oó]n|(?:terminar|encerrar) sess[aã]o|disconnetti|wyloguj|logg?a? u[td]"
    r"|kirjaudu ulos|odhl[aá]si[tť]|kijelentkezés|deconectare|çıkış yap|đăng xuất|αποσύνδεση|تسجيل الخروج)\b"
    r"|ログアウト|サインアウト|退出登录|登出|로그아웃|ออกจากระบบ"
    # These words have other meanings too, so they count only alone.
    r"|^(?:exit|quit|disconnect|salir|desconectar|sair|esci|çıkış|keluar|выйти|выход|вийти|вихід|退出|注销|התנתק)$"
)


def is_logout_url(url: Url) -> bool:
    return _names_logout(unquote(url.target))


def logout_links(document: Document) -> list[str]:
    """Returns the URLs of the page's links that say "Log out", in their text, icon, tooltip or name."""
    elements = document.html.node.css(":is(a, area)[href]") if document.html else ()
    hrefs = (node.attrs.sget("href") for node in elements if _says_logout(node))
    urls = (parse_url(document.absolute(href) or "") for href in hrefs if not href.startswith("#"))
    return sorted({url.href for url in urls if url})


def offers_logout(document: Document) -> bool:
    """Says whether the page has a link, a button or a form for logging out."""
    elements = document.html.node.css("a, area, button, input[type=submit i], form") if document.html else ()
    return any(
        (node.tag != "form" and _says_logout(node))
        or _names_logout(node.attrs.sget("href") or node.attrs.sget("action"))
        for node in elements
    )


def _says_logout(node: LexborNode) -> bool:
    parts = [node, *node.css("img, i, svg, span")[:3]]
    labels = [part.attrs.sget(name) for part in parts for name in ("title", "aria-label", "alt", "value")]
    if any(_is_logout_label(label) for label in (node.text(separator=" "), *labels) if label):
        return True
    return any(_names_logout(f"{part.attrs.sget('id')} {part.attrs.sget('class')}") for part in parts)


def _is_logout_label(label: str) -> bool:
    """Says whether a text is "Log out" or the like. A longer one is taken for the title of an article."""
    words = re.findall(r"[^\s\[\]()«»<>|.,:!→]+", re.sub(r"\([^()]*\)$", "", label.strip()).lower() or label.lower())
    return len(words) <= _MAX_LABEL_WORDS and bool(_LOGOUT_PHRASE.search(" ".join(words)))


def _names_logout(name: str) -> bool:
    """Says whether a URL's path, an id or a class name has "logout" or the like in it."""
    return bool(_LOGOUT_NAME.search(CAMEL_CASE_BREAK.sub("_", name)))
