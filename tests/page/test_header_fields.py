"""These tests check which fields the headers of a 304 can bring up to date."""

import pytest

from scraperd.model.options import Options
from scraperd.model.urls import parse_url
from scraperd.page.header_fields import can_update_headers, updated_fields
from scraperd.page.recipe import compile_recipe


def test_only_the_headers_that_a_304_repeats_are_read_again():
    fields = {"n": "header:X-Total >> number", "size": "header:content-length", "by": "header:server", "h": "css:h1"}
    recipe = compile_recipe(Options(fields=fields))
    headers = [("x-total", "6"), ("Content-Length", "0")]
    assert can_update_headers(recipe) and updated_fields(recipe, parse_url("http://a.test/"), headers) == {"n": 6}


@pytest.mark.parametrize("options", [{"next": "header:X-Next"}, {"fail_if": ("header:X-Error",)}])
def test_a_header_that_decides_more_than_a_field_needs_the_whole_response(options):
    assert not can_update_headers(compile_recipe(Options(**options)))
