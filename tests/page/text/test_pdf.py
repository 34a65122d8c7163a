"""These tests check the extraction of text from a PDF."""

import pytest

from scraperd.model.errors import FetchError
from scraperd.page.text.pdf import pdf_text


def pdf(*pages, trailer=""):
    """Each page is a list of lines. PDFium rebuilds the table of objects that this leaves out."""
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>"
    for lines in pages:
        drawing = "BT /F 12 Tf 14 TL 50 700 Td " + " T* ".join(f"({line}) Tj" for line in lines) + " ET"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{font}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(drawing)}>>stream\n{drawing}\nendstream")
    body = "".join(f"{n} 0 obj\n{content}\nendobj\n" for n, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF".encode("cp1252")


def test_lines_and_pages_stay_apart_and_a_hyphenated_word_is_joined():
    text = pdf_text(pdf(["Crème de thé", "costs 4 €"], [], ["Warm the tea-", "pot first"]))
    assert text == "Crème de thé\ncosts 4 €\n\nWarm the teapot first"


def test_a_pdf_with_no_text_gives_null():
    assert pdf_text(pdf([])) is None


LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>/ID[(a)(a)]"


@pytest.mark.parametrize(
    ("body", "cause"), [(b"", "damaged"), (pdf(["Tea"])[:60], "damaged"), (pdf(["Tea"], trailer=LOCK), "password")]
)
def test_an_unreadable_pdf_fails_with_its_cause(body, cause):
    with pytest.raises(FetchError, match=cause) as caught:
        pdf_text(body)
    assert caught.value.error == "parse"
