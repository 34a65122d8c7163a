"""This module lists the signs of currencies, and has the patterns that find them in a text."""

import re

# The signs and words that stand for one currency alone. A bare $, ¥ or kr depends on the country.
CODES = {
    "€": "EUR", "£": "GBP", "₹": "INR", "₽": "RUB", "₴": "UAH", "₩": "KRW", "₺": "TRY", "₪": "ILS", "₫": "VND",
    "฿": "THB", "₱": "PHP", "₦": "NGN", "₸": "KZT", "US$": "USD", "C$": "CAD", "CA$": "CAD", "CDN$": "CAD", "A$": "AUD",
    "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD", "S$": "SGD", "NT$": "TWD", "MX$": "MXN", "R$": "BRL", "zł": "PLN",
    "Kč": "CZK", "Ft": "HUF", "lei": "RON", "лв": "BGN", "руб": "RUB", "грн": "UAH", "TL": "TRY", "Rp": "IDR",
    "RM": "MYR", "円": "JPY", "원": "KRW", "đ": "VND", "VNĐ": "VND", "US $": "USD", "AU $": "AUD", "৳": "BDT",
    "KSh": "KES", "บาท": "THB", "ر.س": "SAR", "د.إ": "AED",
}  # fmt: skip
CODES |= {code: code for code in [*CODES.values(), "CHF", "SEK", "NOK", "DKK", "CNY", "ZAR", "ARS", "CLP", "EGP"]}
CODES_BY_COUNTRY = {
    "$": {"us": "USD", "ca": "CAD", "au": "AUD", "nz": "NZD", "mx": "MXN", "sg": "SGD", "ar": "ARS", "cl": "CLP"},
    "¥": {"jp": "JPY", "ja": "JPY", "cn": "CNY", "zh": "CNY"},
    "元": {"cn": "CNY", "tw": "TWD"},
    "kr": {"se": "SEK", "sv": "SEK", "no": "NOK", "nb": "NOK", "dk": "DKK", "da": "DKK", "is": "ISK"},
    "Rs": {"in": "INR", "pk": "PKR", "lk": "LKR"},
    "р.": {"ru": "RUB", "by": "BYN"},
}

_SIGNS = sorted([*CODES, *CODES_BY_COUNTRY, "￥"], key=len, reverse=True)
_WORDS = [each for each in _SIGNS if re.fullmatch("[A-Za-zđ]+", each)]  # these must not be part of a longer word
_SYMBOLS = [re.escape(each) for each in _SIGNS if each not in _WORDS]
_FIRST_LETTERS = re.escape("".join(sorted({each[0] for each in _SIGNS})))  # testing these first is much quicker

SIGN = rf"(?:(?=[{_FIRST_LETTERS}])(?:{'|'.join(_SYMBOLS)}|(?<![^\W\d])(?:{'|'.join(_WORDS)})(?![^\W\d])))"
PRICE = re.compile(rf"{SIGN}\.? ?\d|\d(?:,-)? ?{SIGN}")  # a sign and the digit beside it
AMOUNT = re.compile(rf"{SIGN}\.? ?\d[\d., ]{{0,20}}|\d[\d., ]{{0,20}}-? ?{SIGN}(?! ?\d)")  # with all its digits
