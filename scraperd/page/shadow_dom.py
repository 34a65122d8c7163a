"""This module expands declarative shadow DOM, so that a page which is not rendered has the tree that a person sees.

A `<template shadowrootmode>` needs no script. A browser shows its content in place of its parent's children, and puts
those children where the content has a `<slot>` for them.
"""

from selectolax.lexbor import LexborNode

from scraperd.model.errors import FetchError

MAX_DEPTH = 64  # each level is parsed again with all that it holds

_SHADOW_ROOTS = "template:is([shadowrootmode=open i], [shadowrootmode=closed i])"


def expand_shadow_roots(root: LexborNode) -> None:
    """Replaces each declared shadow root in the tree with its content. One inside another appears in the next round."""
    for _ in range(MAX_DEPTH + 1):
        if not (templates := root.css(_SHADOW_ROOTS)):
            return
        for template in templates:
            if host := template.parent:
                _expand(template, host)
    raise FetchError("too_large", f"the page's shadow trees are nested more than {MAX_DEPTH} deep")


def _expand(template: LexborNode, host: LexborNode) -> None:
    # A template's content is outside the tree, and only its markup can be read.
    shadow = host.parser.create_node("div")
    for name in template.attributes:
        del template.attrs[name]
    shadow.inner_html = (template.html or "").removeprefix("<template>").removesuffix("</template>")
    template.decompose(recursive=False)
    unassigned = host.parser.create_node("div")
    by_slot: dict[str, list[LexborNode]] = {}
    for child in list(host.iter(include_text=True)):
        by_slot.setdefault(child.attrs.sget("slot") if child.is_element_node else "", []).append(child)
        unassigned.insert_child(child, move=True)
    for slot in shadow.css("slot"):
        assigned = by_slot.pop(slot.attrs.sget("name"), [])
        is_filled = any(not node.is_empty_text_node for node in assigned)
        for node in assigned if is_filled else list(slot.iter(include_text=True)):
            slot.insert_before(node, move=True)
        slot.decompose(recursive=False)
    for node in list(shadow.iter(include_text=True)):
        host.insert_child(node, move=True)
    # Children with no slot are not shown, but may hold data such as JSON-LD, so selectors must still find them.
    if any(unassigned.iter()):
        unassigned.attrs["hidden"] = ""
        host.insert_child(unassigned, move=True)
