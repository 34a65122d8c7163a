"""A site whose pages a test changes from night to night, and that answers conditional requests."""

import zlib

from tests.support.site import reply

PRICE = {"price": "css:b >> number"}
LONG_AGO = "Mon, 01 Jan 2001 00:00:00 GMT"


class Shop:
    """`pages` are by path, less its slash. A value is a body, or a status to fail with."""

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
    return f"<title>Shop</title><b>{price}</b>" + "".join(f'<a href="/{link}">{link}</a>' for link in links)


def shelf(teas, following=None):
    rows = "".join(f"<li><i>{tea}</i><b>{price}</b>" for tea, price in teas)
    return rows + (f'<a rel=next href="/{following}">more</a>' if following else "")
