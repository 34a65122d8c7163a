"""Tests of parsing the Link header."""

import pytest

from scraperd.web.response import InMemoryBody, Peer, Response


@pytest.mark.parametrize(
    ("lines", "links"),
    [
        (['</2>; title="a=b"; rel=next'], {"next": "/2"}),
        (['</2>; cursor=YQ==; crossorigin; REL = "Next  LAST"'], {"next": "/2", "last": "/2"}),
        (["</?a=1,2;b>;rel=next,</,>; rel='prev'"], {"next": "/?a=1,2;b", "prev": "/,"}),
        ([r'</1>; title="\"; rel=next, </x>; rel=next"; rel=prev'], {"prev": "/1"}),
        (["</1>; rel=prev; rel=next", "</2>; rel=next, </3>; rel=next"], {"prev": "/1", "next": "/2"}),
        (['</1>; title="open', "</2>; rel=next"], {"next": "/2"}),
        (["</1>, </2>; rel=next", "junk; rel=prev", ""], {"next": "/2"}),
    ],
)
def test_each_relation_gets_its_first_target(lines, links):
    assert Response(200, "", [("Link", line) for line in lines], InMemoryBody(b""), Peer(None, True)).links == links
