"""The sample site's dynamic pages: a search form, a JSON API, GraphQL, and a page that refuses anonymous robots."""

import secrets
from collections.abc import Callable

from sample.shop import PER_PAGE, TEAS, listing
from sample.web import SampleRequest, SampleResponse, json_response, page


def _search(request: SampleRequest) -> SampleResponse:
    if request.body is None:
        token = secrets.token_hex(8)
        form = (
            f'<form id="search" method="post"><input type="hidden" name="token" value="{token}">\n'
            '<input name="q"> <button>Search</button></form>'
        )
        return page("Search", "Find a tea by its name.", form)._replace(cookie=f"search={token}; HttpOnly")
    if request.body.get("token", "") != request.cookies.get("search"):
        return page("Forbidden", "The form's token is missing or wrong.", "")._replace(status=403)
    found = [tea for tea in TEAS if str(request.body.get("q", "")).lower() in tea.name.lower()]
    return page("Search", f"{len(found)} found.", listing(found))


def _products_after(cursor: str | None, category: str | None) -> tuple[list[dict[str, object]], str | None]:
    """Returns one page of products, and the cursor of the next page if there is one."""
    rest = [tea for tea in TEAS if tea.sku > (cursor or "") and category in (None, tea.category)]
    products: list[dict[str, object]] = [{"sku": t.sku, "name": t.name, "price": t.price} for t in rest[:PER_PAGE]]
    return products, rest[PER_PAGE - 1].sku if len(rest) > PER_PAGE else None


def _products(request: SampleRequest) -> SampleResponse:
    """Takes its parameters from the query, or from a POST's body."""
    parameters = request.query | {name: str(value) for name, value in (request.body or {}).items()}
    products, cursor = _products_after(parameters.get("after"), parameters.get("category"))
    return json_response({"products": products, "cursor": cursor})


def _graphql(request: SampleRequest) -> SampleResponse:
    """Answers any query as it would the manual's, since only the variables matter to paging."""
    variables = (request.body or {}).get("variables")
    if not isinstance(variables, dict):
        return json_response({"errors": [{"message": "POST a query with its variables."}]}, 400)
    nodes, cursor = _products_after(variables.get("after"), variables.get("category"))
    page_info = {"hasNextPage": cursor is not None, "endCursor": nodes[-1]["sku"] if nodes else None}
    return json_response({"data": {"teas": {"nodes": nodes, "pageInfo": page_info}}})


def _wholesale(request: SampleRequest) -> SampleResponse:
    if "@" not in request.headers.get("user-agent", ""):
        return page("Robots must give a contact address", "Put one in the User-Agent.", "")._replace(status=403)
    return page("Wholesale", "We sell by the chest too.", "")


SERVICES: dict[str, Callable[[SampleRequest], SampleResponse]] = {
    "/search": _search,
    "/api/products": _products,
    "/graphql": _graphql,
    "/wholesale": _wholesale,
}
