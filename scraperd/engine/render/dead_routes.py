"""Recognizes a page whose script has rendered a "not found" message, although its server answered 200."""

import re

from scraperd.model.urls import route_of

_NOT_FOUND = (
    r"(?:(?:this |the )?(?:page|route) )?(?:was |is |could |can)?not (?:be )?found|page (?:does not|doesn.t) exist"
    r"|(?:seite )?nicht gefunden|page (?:non trouvée|introuvable)|página (?:no|não) encontrada|pagina non trovata"
    r"|pagina niet gevonden|sidan hittades inte|nie znaleziono strony|stránka nenalezena|sayfa bulunamadı"
    r"|страница не найдена|ページが見つかりません(?:でした)?"
    r"|页面(?:不存在|未找到)|找不到(?:页面|頁面)|페이지를 찾을 수 없습니다"
)
_CODE = r"(?:(?:http |error |fehler |erreur |erro |errore |ошибка )?404(?: error)?)"
_MESSAGE = re.compile(rf"\W*(?:(?:oops|sorry)\W*)?(?:(?:{_CODE}\W*)?(?:{_NOT_FOUND})(?:\W*404)?|{_CODE})\W*", re.I)
_TITLE_SEPARATOR = re.compile(r" [-|–—·•»] ")
_ERROR_ROUTE = re.compile(r"#!?/?(?:error/)?(?:404|(?:page-?)?not-?found)/?", re.IGNORECASE)


def not_found_message(title: str | None, heading: str, url: str) -> str | None:
    """Returns the text by which a page says that it does not exist, or None.

    An article that is merely about such errors gives None.
    """
    texts = [*_TITLE_SEPARATOR.split((title or "")[:200]), " ".join(heading.split())]
    route = route_of(url)
    return next(filter(_MESSAGE.fullmatch, texts), route if _ERROR_ROUTE.fullmatch(route) else None)
