"""Serves pages that Debian's build of React renders from one request to an API."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tests.support.browser import as_json, javascript
from tests.support.site import Site, titled

HOSTS = 4
_LIBRARIES = [Path(f"/usr/share/nodejs/{name}/umd/{name}.production.min.js") for name in ("react", "react-dom")]
_APP = """
const h = React.createElement;
function Shelf() {
  const [shelf, setShelf] = React.useState();
  React.useEffect(() => void fetch("/api" + location.pathname).then((r) => r.json()).then(setShelf), []);
  const row = (tea) => h("li", { key: tea.name }, h("a", { href: "#" }, tea.name), h("b", null, tea.price));
  return shelf ? h("main", null, h("h1", null, shelf.name), h("ul", null, shelf.teas.map(row))) : "Loading";
}
ReactDOM.createRoot(root).render(h(Shelf));
"""


def heading_of(url: str) -> str:
    return f"Shelf {url.rpartition('/')[2]}"


def shelves(origins: list[str], count: int) -> list[str]:
    return [f"{origins[n % len(origins)]}/shelf/{n}" for n in range(count)]


@contextlib.contextmanager
def react_shop() -> Iterator[list[str]]:
    """Starts the site, and yields its origins."""
    script = javascript("\n".join([*map(Path.read_text, _LIBRARIES), _APP]), {"Cache-Control": "max-age=86400"})

    def answer(request: Any) -> Any:
        if not request.target.startswith("/api/"):
            return titled("Shop", "<div id=root></div><script src=/app.js></script>")
        teas = [{"name": f"Tea {n}", "price": f"{n}.50"} for n in range(50)]
        return as_json({"name": heading_of(request.target), "teas": teas})

    with contextlib.closing(Site()) as site:
        for host in range(1, HOSTS + 1):
            site.route("*", answer, host)
            site.route("/app.js", script, host)
        yield [site.url("", host) for host in range(1, HOSTS + 1)]
