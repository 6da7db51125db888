"""Finds where a model's code defines or imports one of the functions that it has been given."""

import ast
from collections.abc import Collection

from open_deep_research.agents.code_blocks import parse_python


def redefined_tool(code: str, tools: Collection[str]) -> str | None:
    """Return the name of a tool that the code would replace with a function or class of its own."""
    for statement in parse_python(code).body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names = [statement.name]
        elif isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Lambda):
            names = [target.id for target in statement.targets if isinstance(target, ast.Name)]
        else:
            continue
        if redefined := [name for name in names if name in tools]:
            return redefined[0]
    return None


def without_tool_imports(code: str, tools: Collection[str]) -> str:
    """Return code in which importing a tool, from any module or as a module, gives the tool."""
    rewriter = _ImportRewriter(tools)
    try:
        tree = rewriter.visit(parse_python(code))
        return ast.unparse(tree) if rewriter.has_changed else code
    except RecursionError:
        return code


class _ImportRewriter(ast.NodeTransformer):
    def __init__(self, tools: Collection[str]) -> None:
        self._tools = tools
        self._modules: set[str] = set()
        self.has_changed = False

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        self._modules.update(alias.asname or alias.name for alias in node.names if alias.name in self._tools)
        return self._rewritten(node, {alias: alias.name for alias in node.names if alias.name in self._tools})

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        # Whatever else is taken from a module with a tool's name, such as `search`, stands for that tool.
        otherwise = node.module if node.module in self._tools else None
        meant = {alias: alias.name if alias.name in self._tools else otherwise for alias in node.names}
        return self._rewritten(node, {alias: tool for alias, tool in meant.items() if tool})

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id in self._modules:
            return ast.Name(node.attr) if node.attr in self._tools else node.value
        return self.generic_visit(node)

    def _rewritten(self, node: ast.Import | ast.ImportFrom, tools: dict[ast.alias, str]) -> list[ast.stmt]:
        self.has_changed |= bool(tools)
        node.names = [alias for alias in node.names if alias not in tools]
        statements: list[ast.stmt] = [node] if node.names else []
        for alias, tool in tools.items():
            if (name := alias.asname or alias.name) not in (tool, "*"):
                statements += ast.parse(f"{name} = {tool}").body
        return statements or [ast.Pass()]
