"""JMESPath for schema.org, where any property may hold one value or a list of them."""

from typing import Any

from jmespath.visitor import TreeInterpreter

from scraperd.page.structured.schema_org import Things, members

Node = Any  # of a parsed expression


class Interpreter(TreeInterpreter):
    def __init__(self, things: Things) -> None:
        super().__init__()
        self._things = things

    def visit_field(self, node: Node, value: Any) -> Any:
        if isinstance(value, list):
            return list(members([self.visit_field(node, each) for each in value])) or None
        if not isinstance(value, dict):
            return None
        if node["value"] not in value and isinstance(key := value.get("@id"), str):
            value = self._things.by_id.get(key, value)
        return value.get(node["value"])

    def visit_multi_select_dict(self, node: Node, value: Any) -> Any:
        if isinstance(value, list):
            return [self.visit_multi_select_dict(node, each) for each in value]
        return super().visit_multi_select_dict(node, value)

    def visit_index(self, node: Node, value: Any) -> Any:
        return super().visit_index(node, list(members(value)))

    def visit_projection(self, node: Node, value: Any) -> Any:
        return super().visit_projection(*self._on_a_list(node, value))

    def visit_filter_projection(self, node: Node, value: Any) -> Any:
        return super().visit_filter_projection(*self._on_a_list(node, value))

    def visit_flatten(self, node: Node, value: Any) -> Any:
        return self._on_a_list(node, value)[1]

    def _on_a_list(self, node: Node, value: Any) -> tuple[Node, list[Any]]:
        """The node's left side as a list, and a node that starts from that."""
        left, *rest = node["children"]
        return node | {"children": [{"type": "identity", "children": []}, *rest]}, list(
            members(self.visit(left, value))
        )
