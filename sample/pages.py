"""The sample site's fixed pages: articles, pages that scripts draw, files, redirects and a broken link."""

from sample.shop import CATEGORIES, TEAS
from sample.web import SampleResponse, page

_BREWING = """<table id="times">
<tr><th>Kind</th><th>Tea</th><th>Water</th><th>Minutes</th></tr>
<tr><td rowspan="2">Black</td><td>Assam</td><td>100 °C</td><td>4</td></tr>
<tr><td>Darjeeling</td><td>90 °C</td><td>3</td></tr>
<tr><td>Green</td><td>Sencha</td><td>70 °C</td><td>1</td></tr>
</table>
<p><a href="/timer">Our timer</a></p>"""
_MATCHA = """<h2>A bowl</h2>
<ol><li>Sift 2 g.</li><li>Add water at <em>80 °C</em>.</li><li>Whisk.</li></ol>
<p><a href="/old/brewing.html">How to brew</a></p>"""
_ABOUT = """<p><a href="/files/prices.csv">Price list</a> <a href="/files/label.svg">Our label</a></p>
<p><a rel="nofollow" href="/private/">Staff</a></p>"""
_HOME = (
    '<ul class="categories">\n'
    + "".join(f'<li><a href="/shop/{category}/">{title}</a></li>\n' for category, title in CATEGORIES.items())
    + '</ul>\n<p><a href="/brewing">Brewing</a> <a href="/matcha">Matcha</a></p>'
)
_NEWS = """<ul id="teas"></ul>
<script>
fetch("/api/products?after=T108").then(answer => answer.json()).then(({products}) => {
  document.querySelector("#teas").innerHTML = products.map(({sku, name, price}) =>
    `<li class="product"><a href="/shop/${sku}">${name}</a> <span class="price">€${price.toFixed(2)}</span></li>`
  ).join("");
});
</script>"""
_FINDER = """<label>Kind <select id="kind">
<option>black</option><option>green</option><option>herbal</option></select></label>
<button id="find">Find</button>
<ul id="teas"></ul>
<div id="consent" style="position: fixed; inset: 0; background: #ddd">
<button id="accept" onclick="this.parentNode.remove()">Accept cookies</button></div>
<script>
document.querySelector("#find").onclick = async () => {
  const answer = await fetch("/api/products?category=" + document.querySelector("#kind").value);
  const {products} = await answer.json();
  document.querySelector("#teas").innerHTML = products.map(({name}) => `<li class="product">${name}</li>`).join("");
};
</script>"""
# Product pages as other shops write them: with microdata, with Open Graph tags, and with no data for machines.
_OTHER_SHOPS = {
    "/others/teehaus": """<html lang="de"><title>Assam | Teehaus</title>
<div itemscope itemtype="https://schema.org/Product"><h1 itemprop="name">Assam Mokalbari</h1>
<p itemprop="offers" itemscope itemtype="https://schema.org/Offer"><span itemprop="price">5,20</span> €
<meta itemprop="priceCurrency" content="EUR"><link itemprop="availability" href="https://schema.org/OutOfStock"></p></div>""",
    "/others/leaf": """<html lang="en-GB"><title>Assam Breakfast | Leaf</title>
<meta property="og:type" content="product"><meta property="og:title" content="Assam Breakfast">
<meta property="product:price:amount" content="3.95"><meta property="product:price:currency" content="GBP">
<h1>Assam Breakfast</h1><p>£3.95</p><p>In stock</p>""",
    "/others/corner": """<html lang="en"><title>Golden Assam | Corner Store</title><p>Free delivery over €40</p>
<div class="product"><h1>Golden Assam</h1><p class="price"><del>€6.00</del> <ins>€4.90</ins></p>
<button>Add to cart</button></div>""",
}
_CHALLENGE = """<!doctype html><title>Just a moment...</title>
<noscript>Enable JavaScript and cookies to continue</noscript><script>window._cf_chl_opt = {};</script>"""
_LABEL = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 120 30"><text y="20">The Kettle Shop</text></svg>\n'
# Each path's title, description and body.
ARTICLES = {
    "/": ("The Kettle Shop", "Loose tea by post.", _HOME),
    "/about": ("About us", "Two people and a kettle.", _ABOUT),
    "/brewing": ("Brewing &amp; storing", "Water and time.", _BREWING),
    "/matcha": ("Matcha (抹茶)", "Whisked and never steeped.", _MATCHA),
}
MOVED = {"/old/about.html": "/about", "/old/brewing.html": "/brewing", "/old/matcha.html": "/"}  # the last by mistake


def fixed_responses(origin: str) -> dict[str, SampleResponse]:
    """Returns the responses that never change, by path."""
    entries = "".join(f"<url><loc>{origin}{path}</loc></url>" for path in ARTICLES)
    sitemap = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'
    robots = f"User-agent: *\nDisallow: /private/\n\nSitemap: {origin}/sitemap.xml\n"
    prices = "".join(f"{tea.sku},{tea.name},{tea.price:.2f}\n" for tea in TEAS)
    return {
        "/files/prices.csv": SampleResponse(200, f"sku,name,price\n{prices}", "text/csv"),
        "/files/label.svg": SampleResponse(200, _LABEL, "image/svg+xml"),
        "/robots.txt": SampleResponse(200, robots, "text/plain"),
        "/sitemap.xml": SampleResponse(200, f'<?xml version="1.0" encoding="UTF-8"?>{sitemap}', "application/xml"),
        "/new": page("New this week", "A script draws this list.", _NEWS),
        "/finder": page("Tea finder", "Choose a kind of tea.", _FINDER),
        "/guarded": SampleResponse(403, _CHALLENGE),
        "/private/": page("Staff only", "No crawler should see this.", ""),
        **{path: page(*article) for path, article in ARTICLES.items()},
        **{path: SampleResponse(200, f"<!doctype html>{html}") for path, html in _OTHER_SHOPS.items()},
        **{path: SampleResponse(301, location=new) for path, new in MOVED.items()},
    }
