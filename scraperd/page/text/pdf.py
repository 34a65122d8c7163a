"""This module extracts the text of a PDF with PDFium."""

from contextlib import closing

import pypdfium2  # type: ignore[import-untyped]

from scraperd.model.errors import FetchError

_LOCKED = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)


def pdf_text(body: bytes) -> str | None:
    """Returns the text, with a blank line between pages, or None if the PDF has no text, as with a scan.

    Raises a `parse` error if the PDF is damaged or needs a password.
    """
    try:
        with closing(pypdfium2.PdfDocument(body)) as document:
            # Reading one page at a time lets the parser's time limit interrupt a long document.
            pages = [_page_text(document, number) for number in range(len(document))]
    except pypdfium2.PdfiumError as error:
        if error.err_code in _LOCKED:
            raise FetchError("parse", "the PDF is locked with a password, so its text cannot be read") from None
        raise FetchError("parse", f"the PDF is damaged or cut short: {error}") from None
    return "\n\n".join(filter(None, pages)) or None


def _page_text(document: pypdfium2.PdfDocument, number: int) -> str:
    with closing(document[number]) as page, closing(page.get_textpage()) as characters:
        text: str = characters.get_text_range()
    # PDFium joins a word that is hyphenated at a line's end, and marks the place with U+FFFE.
    return text.replace("\r\n", "\n").replace("\ufffe", "").replace("\0", "").strip()
