"""Tests of recognizing the challenge pages of anti-bot services."""

import pytest

from scraperd.web.refusals import challenge_in


@pytest.mark.parametrize(
    ("status", "header", "service"),
    [
        (403, ("CF-Mitigated", "challenge"), "Cloudflare"),
        (202, ("x-amzn-waf-action", "challenge"), "AWS WAF"),
        (405, ("x-amzn-waf-action", "captcha"), "AWS WAF"),
        (429, ("X-Vercel-Mitigated", "challenge"), "Vercel"),
        (403, ("X-Vercel-Mitigated", "deny"), None),
        (403, ("Server", "cloudflare"), None),
        (200, ("X-DataDome", "protected"), None),
    ],
)
def test_a_challenge_is_recognized_by_its_header(status, header, service):
    assert challenge_in(status, [("Content-Type", "text/html"), header], b"") == service


PAGES = [
    (503, b"<script>window._cf_chl_opt = {}</script>", "Cloudflare"),
    (403, b"<script>var dd={'rt':'c'}</script>", "DataDome"),
    (403, b'{"url":"https://geo.captcha-delivery.com/captcha/?cid=1"}', "DataDome"),
    (403, b'<div id="px-captcha"></div>', "PerimeterX"),
    (403, b"<title>DDoS-Guard</title>", "DDoS-Guard"),
    (200, b'<div id="sec-if-cpt-container" role="main">', "Akamai"),
    (200, b'<iframe id="main-iframe" src="/_Incapsula_Resource?SWUDNSAI=1">', "Imperva"),
    (200, b'<script id="anubis_challenge" type="application/json">', "Anubis"),
]


@pytest.mark.parametrize(("status", "body", "service"), PAGES)
def test_a_challenge_is_recognized_by_its_page_but_an_article_about_it_is_not(status, body, service):
    assert challenge_in(status, [], b"<html>" + body) == service
    assert challenge_in(200, [], b"<pre>%b</pre>" % body.replace(b"<", b"&lt;")) is None


@pytest.mark.parametrize("status", [200, 403, 404, 503])
def test_a_page_of_a_site_that_uses_these_services_is_no_challenge(status):
    page = b"""<script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js"></script>
        <script src="https://challenges.cloudflare.com/turnstile/v0/api.js"></script>
        <script src="https://js.datadome.co/tags.js"></script><link rel=preconnect href="//geo.captcha-delivery.com">
        <script src="/_Incapsula_Resource?SWJIYLWA=1"></script><script src="/akam/13/1"></script>
        <script>window._pxAppId = "PX1"</script><p>Just a moment...</p>"""
    assert challenge_in(status, [("CF-Ray", "1"), ("X-Iinfo", "1")], page) is None
