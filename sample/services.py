"""The sample site's dynamic pages: a search, an API with a cursor, and prices behind a login."""

import json
import secrets
from collections.abc import Callable
from typing import NamedTuple

from sample.pages import PER_PAGE, PRODUCTS, SampleResponse, listing, page

ACCOUNT = {"user": "ann", "password": "second flush"}
TRADE_SHARE = 0.8  # of the shop's price
_SESSION = secrets.token_hex(8)  # so a restart of the site ends every session


class SampleRequest(NamedTuple):
    """The parts of a request that a dynamic page depends on."""

    query: dict[str, str]
    form: dict[str, str] | None  # of a POST
    cookies: dict[str, str]


def _search(request: SampleRequest) -> SampleResponse:
    if request.form is None:
        return page("Search", "Use the form on the home page.", "")._replace(status=405)
    wanted = request.form.get("q", "").lower()
    found = {sku: (name, price) for sku, (name, price) in PRODUCTS.items() if wanted in name.lower()}
    return page("Search", f"{len(found)} found.", listing(found))


def _products(request: SampleRequest) -> SampleResponse:
    rest = [sku for sku in PRODUCTS if sku > request.query.get("after", "")]
    products = [{"sku": sku, "name": PRODUCTS[sku][0], "price": float(PRODUCTS[sku][1])} for sku in rest[:PER_PAGE]]
    cursor = rest[PER_PAGE - 1] if len(rest) > PER_PAGE else None
    return SampleResponse(200, json.dumps({"products": products, "cursor": cursor}), "application/json")


def _login(request: SampleRequest) -> SampleResponse:
    if request.form == ACCOUNT | {"token": request.cookies.get("token")}:
        return SampleResponse(303, location="/trade", cookie=f"session={_SESSION}; HttpOnly")
    token = secrets.token_hex(8)
    form = (
        f'<form method="post"><input type="hidden" name="token" value="{token}">\n'
        '<input name="user"> <input type="password" name="password"> <button>Log in</button></form>'
    )
    remark = "For trade customers." if request.form is None else "That was not right."
    return page("Log in", remark, form)._replace(cookie=f"token={token}; HttpOnly")


def _trade(request: SampleRequest) -> SampleResponse:
    if request.cookies.get("session") != _SESSION:
        return SampleResponse(302, location="/login")
    offers = list(PRODUCTS.items())[:PER_PAGE]
    reduced = {sku: (name, f"{TRADE_SHARE * float(price):.2f}") for sku, (name, price) in offers}
    return page("Trade prices", "Prices are for 100 g.", listing(reduced))


SERVICES: dict[str, Callable[[SampleRequest], SampleResponse]] = {
    "/search": _search,
    "/api/products": _products,
    "/login": _login,
    "/trade": _trade,
}
