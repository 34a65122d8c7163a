"""A site for tests of `--since`: a test changes its pages between runs, and it answers conditional requests."""

import zlib

from tests.support.site import reply

PRICE = {"price": "css:b >> number"}
LONG_AGO = "Mon, 01 Jan 2001 00:00:00 GMT"


class Shop:
    """Serves `pages`, whose keys are paths without the leading slash, and whose values are bodies or error statuses.

    `by` is "etag" or "date" for the validator that it sends, or "ignoring" to send an ETag but never a 304. `statuses`
    lists what it has answered.
    """

    def __init__(self, site, pages, host=1, by="etag"):
        self.pages, self.statuses, self._by = pages, [], by
        self.url = lambda name: site.url(f"/{name}", host)
        site.route("*", self._answer, host)

    def _answer(self, request):
        body = self.pages.get(request.target[1:], 404)
        sign = zlib.crc32(str(body).encode())
        name, asked, value = ("ETag", "if-none-match", f'"{sign}"')
        if self._by == "date":
            name, asked, value = "Last-Modified", "if-modified-since", LONG_AGO.replace("2001", str(1970 + sign % 50))
        is_same = self._by != "ignoring" and request.headers.get(asked) == value
        self.statuses.append(status := body if isinstance(body, int) else 304 if is_same else 200)
        return reply(body if status == 200 else "", status, {name: value})


def page(price, *links):
    """Returns the HTML of a product page with this price and these links."""
    return f"<title>Shop</title><b>{price}</b>" + "".join(f'<a href="/{link}">{link}</a>' for link in links)


def shelf(teas, following=None):
    """Returns the HTML of a list of (name, price) pairs, with a link to the next page if `following` names one."""
    rows = "".join(f"<li><i>{tea}</i><b>{price}</b>" for tea, price in teas)
    return rows + (f'<a rel=next href="/{following}">more</a>' if following else "")
