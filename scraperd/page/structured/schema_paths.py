"""This module adapts JMESPath to schema.org. It is separate so that jmespath is imported only when needed."""

from typing import Any

from jmespath.visitor import TreeInterpreter

from scraperd.page.structured.schema_org import SchemaObjects, members

AstNode = Any  # a node of a parsed JMESPath expression


class SchemaInterpreter(TreeInterpreter):
    """A JMESPath interpreter that treats a single value and a list of values alike, and follows @id references.

    In schema.org any property may hold either, so one path such as `offers.price` has to work for both.
    """

    def __init__(self, schema_objects: SchemaObjects) -> None:
        super().__init__()
        self._schema_objects = schema_objects

    def visit_field(self, node: AstNode, value: Any) -> Any:
        if isinstance(value, list):
            return list(members([self.visit_field(node, each) for each in value])) or None
        return self._schema_objects.resolve(value).get(node["value"]) if isinstance(value, dict) else None

    def visit_multi_select_dict(self, node: AstNode, value: Any) -> Any:
        if isinstance(value, list):
            return [self.visit_multi_select_dict(node, each) for each in value]
        return super().visit_multi_select_dict(node, value)

    def visit_index(self, node: AstNode, value: Any) -> Any:
        return super().visit_index(node, list(members(value)))

    def visit_projection(self, node: AstNode, value: Any) -> Any:
        return super().visit_projection(*self._left_side_as_list(node, value))

    def visit_filter_projection(self, node: AstNode, value: Any) -> Any:
        return super().visit_filter_projection(*self._left_side_as_list(node, value))

    def visit_flatten(self, node: AstNode, value: Any) -> Any:
        return self._left_side_as_list(node, value)[1]

    def _left_side_as_list(self, node: AstNode, value: Any) -> tuple[AstNode, list[Any]]:
        """Evaluates the node's left operand as a list. Returns a node for the remaining work, and that list."""
        left, *rest = node["children"]
        return node | {"children": [{"type": "identity", "children": []}, *rest]}, list(
            members(self.visit(left, value))
        )
