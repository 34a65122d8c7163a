"""A shop that trades from night to night, and the ways in which a night can break.

The tests read its pages in their own process, and the benchmarks serve them to a real daemon.
"""

import random
import re

CATEGORIES, PAGE_SIZE = 12, 10
OPTIONS = {
    "each": ".card",
    "next": "css:a.next",
    "key": "sku",
    "fields": {
        "sku": "css:.sku",
        "name": "css:.name",
        "price": "css:.price >> number",
        "was": "css:del >> number",
    },
    "optional": ["was"],
    "expect": ["price between 1 and 500", "unique sku"],
}
CLOSED = "<title>Back soon</title><h1>We are making the shop better</h1>"
LOGIN_FORM = "<title>Log in</title><form method=post><input name=user><input type=password name=password></form>"


def edited(pattern, replacement):
    """Returns a breakage that rewrites every page."""
    return lambda category, number, html: (200, re.sub(pattern, replacement, html))


def answering(status, where, body=""):
    """Returns a breakage that gives this answer on the pages for which `where(category, number)` is true."""
    return lambda category, number, html: (status, body) if where(category, number) else (200, html)


# Each takes a page's category, its number and its HTML, and returns the status and the body to answer with.
BREAKAGES = {
    "one second page answers 500": answering(500, lambda category, number: (category, number) == (3, 2)),
    "one second page answers 404": answering(404, lambda category, number: (category, number) == (5, 2)),
    "a token expires after the first pages": answering(401, lambda category, number: number > 1),
    "the whole shop answers 503": answering(503, lambda category, number: True),
    "half of the categories answer 403": answering(403, lambda category, number: category % 2),
    "most categories have moved": answering(404, lambda category, number: category > 2),
    "a maintenance page with status 200": answering(200, lambda category, number: True, CLOSED),
    "most categories are empty": answering(200, lambda category, number: category > 3, "<ul></ul>"),
    "the cards are renamed": edited("class=card", "class=tile"),
    "the price is renamed": edited("class=price", "class=amount"),
    "most prices are renamed": edited(r"([1-7]</i><b>[^<]*</b><span) class=price", r"\1 class=sale"),
    "the price selector hits a badge": edited("<span class=price>", "<span class=price>Save 10%</span><span>"),
    "prices need a login": edited(r"([2-9]</i><b>[^<]*</b><span class=price>)[^<]*", r"\1Log in to see"),
    "a script fills in the prices": edited(r"€[\d.]+", "€0.00"),
    "prices are in cents": edited(r"€(\d+)\.(\d+)", r"\1\2"),
    "the name selector hits a button": edited(r"<b>[^<]*</b>", "<b>View product</b>"),
    "the sku selector hits the category": edited(r"<i class=sku>(\d+)-\d+", r"<i class=sku>\1"),
    "the next link is renamed": edited("class=next", "class=onward"),
    "the next link is gone from the markup": edited("<a class=next.*", "<button>Load more</button>"),
    "a script draws all but three cards": edited(r"((?:<li.*?</li>){3})(?:<li.*?</li>)*", r"\1"),
}
# Only an engine can tell these from the end of a listing.
DISGUISED_BREAKAGES = {
    "one second page is a maintenance page": answering(200, lambda *page: page == (2, 2), CLOSED),
    "one second page is a login form": answering(200, lambda *page: page == (4, 2), LOGIN_FORM),
    "only a script can follow the next link": edited(r'href="[^"]*"', 'href="javascript:more()"'),
}


class TradingShop:
    """A shop with paged categories. `products` has each product's name, price and former price, by SKU."""

    def __init__(self, seed):
        self._chance, self._made = random.Random(seed), 0
        self.products, self.breakage, self.failing_once, self.failing = {}, None, set(), set()
        for category in range(CATEGORIES):
            for _ in range(self._chance.randrange(22, 36)):
                self._add_product(category)

    @property
    def listed(self):
        return [f"/{category}?page=1" for category in range(CATEGORIES)]

    def trade(self):
        """Moves on by a day. A tenth of the range goes, as much is new, prices move, and a few pages will fail."""
        chance = self._chance
        for sku in chance.sample(sorted(self.products), len(self.products) // 10):
            del self.products[sku]
            self._add_product(chance.randrange(CATEGORIES))
        on_sale = chance.choice([0, 0.02, 0.3])
        for product in self.products.values():
            product["price"] = round(chance.uniform(5, 300), 2) if chance.random() < 0.2 else product["price"]
            product["was"] = round(product["price"] + 10, 2) if chance.random() < on_sale else None
        self.failing_once = {f"/{chance.randrange(CATEGORIES)}?page={chance.randrange(1, 4)}" for _ in range(2)}
        self.failing = {chance.choice(self.listed)} if chance.random() < 0.1 else set()  # for the whole night

    def answer(self, target):
        """Returns the status and the body of a page."""
        if target in self.failing or target in self.failing_once:
            self.failing_once.discard(target)
            return 500, ""
        category, number = map(int, re.fullmatch(r"/(\d+)\?page=(\d+)", target).groups())
        prefix = f"{category}-"
        skus = [sku for sku in self.products if sku.startswith(prefix)]
        cards = "".join(map(self._card, skus[PAGE_SIZE * (number - 1) : PAGE_SIZE * number]))
        more = f'<a class=next href="?page={number + 1}">Next</a>' if PAGE_SIZE * number < len(skus) else ""
        html = f"<title>Category {category}</title><ul>{cards}</ul>{more}"
        status, body = self.breakage(category, number, html) if self.breakage else (200, html)
        return status, body.replace("<b>", "<b class=name>")

    def _add_product(self, category):
        self._made += 1
        price = round(self._chance.uniform(5, 300), 2)
        self.products[f"{category}-{self._made}"] = {"name": f"Tea {self._made}", "price": price, "was": None}

    def _card(self, sku):
        name, price, was = self.products[sku].values()
        former = f"<del>€{was:.2f}</del>" if was else ""
        return f"<li class=card><i class=sku>{sku}</i><b>{name}</b><span class=price>€{price:.2f}</span>{former}</li>"
