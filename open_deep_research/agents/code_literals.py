"""The data that a model typed into its code, as opposed to the numbers that any code needs."""

import ast
import math
import re
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal

from open_deep_research.agents.dataflow import called_name
from open_deep_research.citations.segments import addresses_in, unlabelled
from open_deep_research.retrieval.numbers import numbers_in

_LARGEST_COUNTER = 12
_LARGEST_WIDTH = 200
# Of the clock, the calendar, the circle, the alphabet and units of measure.
_CONSTANTS = frozenset(
    map(
        Decimal,
        "24 26 28 29 31 52 180 360 365 366 1440 3600 86400 365.25 1.8 2.54 273.15 9.8 9.81 25.4 36 1760 5280".split(),  # noqa: SIM905
    )
)
# Each may be rounded or cut short: π, e, and the foot, yard, mile, nautical mile, pound, ounce, gallon and acre.
_FACTORS = (math.pi, math.e, 0.3048, 0.9144, 1.609344, 1609.344, 1.852, 0.45359237, 28.349523, 3.785411784, 0.40468564)
_SEQUENCES = ast.List | ast.Tuple | ast.Set
_NOT_DATA = re.compile(
    r"\{\d*,?\d*\}|\{[^{}]*:[^{}\"']*\}|\[[^\]]*\d-\d[^\]]*\]|%[-\d.]+[dfs]|\b[a-z_-]+\d\w*|\S+\.[a-z]{2,7}\b"
)
_TAKE_POSITIONS = {"round", "enumerate", "head", "tail", "most_common", "nlargest", "nsmallest", "group", "seed"}
_GIVE_POSITIONS = {"find", "rfind", "index", "start", "end"}
_TAKE_DATA = {"append", "insert", "add", "setdefault", "write", "write_text", "format", "loads", "StringIO", "fillna"}
_TAKE_WIDTHS = {"ljust", "rjust", "center", "zfill", "set_option", "option_context"}


def is_constant(value: Decimal) -> bool:
    """Return whether a number is of the kind that code needs whatever the facts: a counter, a bound or a factor."""
    digits = significant_digits(value)
    if len(digits) <= 1 or value in _CONSTANTS:
        return True
    if value == value.to_integral_value():
        return value <= _LARGEST_COUNTER or (value < 10**20 and int(value).bit_count() == 1)
    step = 10.0 ** int(value.as_tuple().exponent)
    return len(digits) > 2 and any(abs(float(value) - each) < step for f in _FACTORS for each in (f, 1 / f))


def significant_digits(value: Decimal) -> str:
    """Return the digits that are the same for 15 percent and 0.15."""
    return "".join(map(str, value.as_tuple().digits)).strip("0")


def typed_numbers(statements: Sequence[ast.stmt], tools: Collection[str], *, has_data: bool) -> Iterator[Decimal]:
    """Yield the numbers that state a fact, in code or in strings.

    Code that `has_data` from a source needs bounds and counters too. In other code a small or round number that is
    listed, named or added is as likely to be recalled as any other.
    """
    constants = [pair for statement in statements for pair in _constants(statement, tools)]
    data = [(node, parent) for node, parent in constants if not _is_parameter(node, parent, has_data=has_data)]
    in_code = {_number_of(node) for node, _ in constants}
    for node, parent in data:
        if isinstance(node.value, str):
            # A caption such as "over 125 tons" only repeats a number that is judged where the code uses it.
            values = (value for value in _numbers_in_string(node.value) if value not in in_code)
            yield from (value for value in values if value > _LARGEST_COUNTER or value != value.to_integral_value())
        elif (value := _number_of(node)) is not None and (
            not is_constant(value) or (not has_data and value > 2 and _is_listed_or_added(parent))
        ):
            yield value


def typed_items(statement: ast.stmt, tools: Collection[str]) -> Iterator[str]:
    """Yield the strings that are listed, as the names of things to count or sort are."""
    for node, parent in _constants(statement, tools):
        if isinstance(parent, _SEQUENCES) and isinstance(node.value, str) and any(map(str.isalpha, node.value)):
            yield node.value


def _constants(statement: ast.stmt, tools: Collection[str]) -> Iterator[tuple[ast.Constant, ast.AST]]:
    """Yield each literal with its parent, but none that is an index, a format or a tool's argument."""
    waiting: list[tuple[ast.AST, ast.AST]] = [(statement, statement)]
    while waiting:
        node, parent = waiting.pop()
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.Constant():
                yield node, parent
            case ast.Subscript(value=value) | ast.FormattedValue(value=value):
                children = [value]
            case ast.Call() if called_name(node) in tools:
                children = []
        waiting += [(child, parent if isinstance(node, ast.UnaryOp) else node) for child in reversed(children)]


def _is_parameter(node: ast.Constant, parent: ast.AST, *, has_data: bool) -> bool:
    """Return whether a number says how to work on the data or to lay it out."""
    match parent:
        case ast.Call(func=function, args=arguments):
            name = called_name(parent)
            if name in _TAKE_POSITIONS | _TAKE_WIDTHS:
                return name != "round" or node is not arguments[0]
            return has_data and (name == "range" or (isinstance(function, ast.Attribute) and name not in _TAKE_DATA))
        case ast.BinOp(left=ast.Constant(value=str()), op=ast.Mult()):
            return isinstance(node.value, int) and node.value <= _LARGEST_WIDTH
        case ast.BinOp(left=ast.Call() as call):
            return called_name(call) in _GIVE_POSITIONS
    return has_data and isinstance(parent, ast.Compare | ast.keyword)


def _number_of(node: ast.Constant) -> Decimal | None:
    is_number = isinstance(node.value, int | float) and not isinstance(node.value, bool) and node.value != math.inf
    return Decimal(str(node.value)) if is_number else None


def _is_listed_or_added(parent: ast.AST) -> bool:
    if isinstance(parent, ast.BinOp):
        return isinstance(parent.op, ast.Add | ast.Sub)
    return isinstance(parent, _SEQUENCES | ast.Dict | ast.Assign)


def _numbers_in_string(text: str) -> Iterator[Decimal]:
    text = unlabelled(text)
    for address in addresses_in(text):
        text = text.replace(address, " ")
    # Patterns, formats, identifiers and file names hold digits too.
    words = (word if len(word) > _LARGEST_WIDTH else _NOT_DATA.sub(" ", word) for word in text.split(" "))
    return (number.values[0] for number in numbers_in(" ".join(words)) if number.digits and number.values)
