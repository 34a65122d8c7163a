"""This module finds the codes by which a shop identifies a product, and the other values that have a known label."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

from scraperd.page.infer.elsewhere import belongs_elsewhere
from scraperd.page.infer.metadata import PageMetadata

Labels = dict[str, list[str]]  # the values after the labels of each kind, which is a group's name in _LABEL

_NUMBER_WORD = r"(?:#|no\b|nr\b|num(?:ber)?|code|id\b|ref\b)"
_SKU_LABEL = (
    rf"(?:product |item )?sku(?: ?{_NUMBER_WORD})?|asin"
    rf"|(?:item|article|art\.?|product|stock|catalog(?:ue)?) ?{_NUMBER_WORD}"
    r"|(?:art(?:ikel)?|bestell|produkt|vare)\.?[- ]?(?:nr|nummer|code)|productcode"
    r"|(?:code|r[ée]f(?:[ée]rence)?\.?|n°|numéro) (?:de l['’]|d['’]|du )?(?:article|produit)"
    r"|c[oó]d(?:igo|\.)? (?:d[eo]l? )?(?:produc?to|art[ií]culo)|cod(?:ice|\.)? (?:articolo|prodotto|produs)"
    r"|k[oó]d (?:produktu|towaru|zboží)|(?:nr|numer) (?:katalogowy|artykułu|produktu)|cikkszám|tuote(?:numero|koodi)"
    r"|tootekood|(?:ürün|stok) kodu|κωδικός(?: προϊόντος)?|артикул|код (?:товар[ау]|продукта)|mã sản phẩm|מק\"ט"
    r"|商品(?:番号|コード|编号|編號|貨號)|상품 ?(?:코드|번호)"
)
# These may also stand before the maker's code, or one that several products share.
_OTHER_CODE_LABEL = (
    rf"(?:style|part|model|lot) ?{_NUMBER_WORD}|style|item|(?:nr )?r[ée]f(?:[ée]rence|er[eê]ncia)?|numer referencyjny"
    r"|c[oó]d(?:e|igo|ice)?|kod|indeks|арт|код|品番|型番|货号|貨號"
)
_LABEL = re.compile(
    rf"\(?(?:(?P<sku>{_SKU_LABEL})|(?P<gtin>(?:gtin|ean|upc|isbn|barcode)(?:-?1[23])?(?: code)?)"
    rf"|(?P<code>{_OTHER_CODE_LABEL})|(?P<brand>brand|marke|hersteller|marque|marca|marka|merk|бренд)(?=\s*(?:[:：]|$)))"
    r"(?:(?<=#)|(?!\w))[\s.:：#№\u200e\u200f–-]*",
    re.IGNORECASE,
)
_CODE = re.compile(r"(?:[A-Z\d]+ (?=\d[\w ./-]*$))*\w[\w./-]*\w")
_NO_CODE = frozenset({"", "0", "n/a", "na", "null", "none", "undefined", "-"})
_SKU_INPUTS = "input:is([name=sku i], [name=asin i], [name=product_sku i])"
_SKU_ELEMENTS = "[itemprop=sku], .sku, .product-sku, [data-product-sku], [data-sku]"
_SKU_IN_SCRIPT = re.compile(rb'sku"\s*:\s*"([\w./-]{3,40})"')
_ID_INPUTS = "input:is([name=product_id i], [name=productid i], [name=products_id], [name=id_product], [name=pid])"
_ID_IN_URL = re.compile(
    r"(?:/(?:dp|sku|items?|itm|products?(?:_id)?|p)/|[?&](?:sku|pid|(?i:(?:products?|item|goods)_?id))=|[-/,]p-?(?=\d{5}))"
    r"((?=[A-Z]*\d)[A-Z\d]{5,30})(?=\.html?|[/?&_,]|$)"
)
_LONG_NUMBER = re.compile(r"\d{6,20}")
_TEXTS_AFTER, _TEXTS_BEFORE = 300, 10
_MAX_LABEL_CHARS, _MAX_VALUE_CHARS = 80, 40
_MAX_ELEMENTS = 10


def labelled_values(page: PageMetadata) -> Labels:
    """Returns the values that the page shows after a known label, in the same text or in the next one."""
    texts = chain(page.texts_before_heading(_TEXTS_BEFORE), page.texts_after_heading(_TEXTS_AFTER), [(page.root, "")])
    labels: Labels = {}
    for (element, text), (_, following) in pairwise(each for each in texts if each[1] not in (":", "：", "#")):
        for part in text.split("|") if len(text) <= _MAX_LABEL_CHARS else ():
            if (label := _LABEL.match(part := part.strip())) and not belongs_elsewhere(element, page):
                value = " ".join((part[label.end() :] or following).strip(":：#\u200e\u200f \n").split())
                if 1 < len(value) <= _MAX_VALUE_CHARS:
                    labels.setdefault(label.lastgroup or "", []).append(value)
    return labels


def find_sku(page: PageMetadata, labels: Labels, stated: list[str], product_ids: list[str]) -> str | None:
    """Returns the shop's code for the product: its SKU or item number, or else the ID that the shop gives its page.

    A code that the page shows with a clear label comes before the markup's, which is often a database's key.
    """
    stated = [_without_label(each) for each in stated if each.lower() not in _NO_CODE]
    in_forms = list(_values_of(_SKU_INPUTS, page))
    shown = list(_codes_in(labels.get("sku", [])))
    candidates = chain(
        (each for each in (*in_forms, *stated) if each in shown),
        shown,
        in_forms,
        stated,
        _codes_in(labels.get("code", [])),
        _codes_in(_values_of(_SKU_ELEMENTS, page)),
        map(_without_label, product_ids),
        _sku_in_scripts(page),
        _ID_IN_URL.findall(page.document.url.target),
        _shown_numbers_of_url(page),
        _values_of(_ID_INPUTS, page),
    )
    return next((each for each in candidates if each.lower() not in _NO_CODE), None)


def _without_label(text: str) -> str:
    label = _LABEL.match(text)
    return text[label.end() :] if label and ":" in label[0] else text


def _codes_in(texts: Iterator[str] | list[str]) -> Iterator[str]:
    """Yields the code at the start of each text. A code has a digit, or is made of capitals and hyphens."""
    for text in texts:
        code = found[0] if (found := _CODE.match(text)) else ""
        if len(code) > 2 and (re.search(r"\d", code) or (code.isupper() and "-" in code)):
            yield code


def _values_of(selector: str, page: PageMetadata) -> Iterator[str]:
    """Yields the code that each matching element of the page's own product holds, in an attribute or as its text."""
    for node in page.root.css(selector)[:_MAX_ELEMENTS]:
        if not belongs_elsewhere(node, page):
            named = map(node.attributes.get, ("data-product-sku", "data-sku", "content", "value"))
            if len(text := (next(filter(None, named), None) or node.text()).strip()) <= _MAX_LABEL_CHARS:
                yield _without_label(text)


def _sku_in_scripts(page: PageMetadata) -> Iterator[str]:
    """Yields the SKU in the data of the page's scripts, unless they name several, as for related products."""
    if len(found := set(_SKU_IN_SCRIPT.findall(page.document.body))) == 1:
        yield found.pop().decode()


def _shown_numbers_of_url(page: PageMetadata) -> Iterator[str]:
    """Yields each long number of the page's URL that the page also shows by itself, whatever its label is."""
    if numbers := _LONG_NUMBER.findall(page.document.url.target.partition("?")[0]):
        last_words = (text.rpartition(" ")[2] for _, text in page.texts_after_heading(_TEXTS_AFTER))
        yield from (word for word in last_words if word in numbers)


def is_gtin(text: str) -> bool:
    """Says whether the text has the length and the check digit of an EAN, a UPC or an ISBN-13."""
    if not (text.isascii() and text.isdigit() and len(text) in (8, 12, 13, 14) and int(text)):
        return False
    return sum(int(digit) * (3 if place % 2 else 1) for place, digit in enumerate(reversed(text))) % 10 == 0
