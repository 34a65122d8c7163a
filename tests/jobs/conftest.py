import pytest

from tests.support.shop import Shop


@pytest.fixture
def write_job(tmp_path):
    """A function that writes a job file with this text, and returns its path. With `url`, it adds a quick start."""

    def write(text, url=None, name="teas"):
        start = f'urls = ["{url}"]\ndelay = 0\nretries = 0\n' if url else ""
        (path := tmp_path / f"{name}.toml").write_text(start + text)
        return path

    return write


class TeaShop(Shop):
    """A home page that links to shelves, whose cards link to teas. `stock` lays the pages out from a dict."""

    def stock(self, shelves, **pages):
        """`shelves` maps each shelf's name to the prices of its teas. `pages` replace the usual ones."""
        self.pages.clear()
        self.pages[""] = "".join(f'<nav><a href="/{name}">{name}</a></nav>' for name in shelves)
        for name, teas in shelves.items():
            cards = (
                f'<li><a href="/{tea}">{tea}</a><b>{price}</b><a href="/basket">Buy</a>' for tea, price in teas.items()
            )
            self.pages[name] = "".join(cards)
            self.pages |= {tea: f"<p>from {tea.title()}</p>" for tea in teas}
        self.pages |= pages


@pytest.fixture
def tea_shop(site):
    shop = TeaShop(site, {})
    shop.stock({"green": {"sencha": 4, "matcha": 9}, "black": {"assam": 3}})
    return shop
