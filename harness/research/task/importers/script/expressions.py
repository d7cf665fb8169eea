"""Evaluating a script's expressions, and assigning values to its variables, attributes and items."""

import ast
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from harness.errors import ConfigError
from harness.research.task.importers.script.config_calls import ConfigCalls, builds_config
from harness.research.task.importers.script.library import MUTATING_METHODS, SimulatedLibrary
from harness.research.task.importers.script.values import (
    UNKNOWN,
    ExternalName,
    Keywords,
    NameScope,
    OpenFile,
    ScriptFunction,
    ScriptObject,
    Value,
    is_known,
    mark_unknown,
)

DECLARED_GLOBAL = "<global>"
"""The key under which a local scope lists the names of its `global` statements."""

_MAX_EVALUATIONS = 200_000
_MAX_REPETITIONS = 10_000
_ENVIRON = ExternalName("os.environ")
_PATH_ATTRIBUTES = ("parent", "parents", "name", "stem", "suffix")
# An expression that raises one of these is unknown. The interpretation goes on.
_EVALUATION_ERRORS = (
    TypeError,
    ValueError,
    LookupError,
    AttributeError,
    ArithmeticError,
    OSError,
    ConfigError,
    yaml.YAMLError,
)
_OPERATORS: dict[type[ast.AST], Callable[..., Value]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitOr: operator.or_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, container: item in container,
    ast.NotIn: lambda item, container: item not in container,
    ast.Not: operator.not_,
    ast.USub: operator.neg,
}
_F_STRING_CONVERSIONS: dict[int, Callable[[Value], str]] = {ord("r"): repr, ord("s"): str, ord("a"): ascii}


class ExpressionEvaluator:
    """Evaluates expressions. `call_function` runs a function that the script itself defines."""

    def __init__(
        self,
        *,
        library: SimulatedLibrary,
        config_calls: ConfigCalls,
        call_function: Callable[[ScriptFunction, list[Value], Keywords], Value],
    ) -> None:
        self._library = library
        self._config_calls = config_calls
        self._call_function = call_function
        self._evaluations = 0
        self._is_uncertain = False
        self.evaluated_keywords: set[ast.keyword] = set()
        """The keyword arguments of every call that has been evaluated."""

    @contextmanager
    def uncertain(self) -> Iterator[None]:
        """Treat the code inside as code that may or may not run: whatever it changes becomes unknown."""
        was_uncertain = self._is_uncertain
        self._is_uncertain = True
        try:
            yield
        finally:
            self._is_uncertain = was_uncertain

    def evaluate(self, node: ast.expr, scope: NameScope) -> Value:
        """Return an expression's value, or `UNKNOWN`. Raise `RecursionError` for too long a script."""
        self._evaluations += 1
        if self._evaluations > _MAX_EVALUATIONS:
            raise RecursionError
        try:
            return self._evaluate(node, scope)
        except _EVALUATION_ERRORS:
            return UNKNOWN

    def iterate(self, node: ast.expr, scope: NameScope) -> list[Value] | None:
        """Return the items that a loop over this expression would see, or None if they are not known."""
        value = self.evaluate(node, scope)
        if isinstance(value, OpenFile):
            with suppress(OSError, ConfigError):
                return self._library.text_of(value).splitlines(keepends=True)
        if isinstance(value, (list, tuple, dict, str)) and is_known(value):
            return list(value)
        return None

    def assign(self, target: ast.expr, value: Value, scope: NameScope) -> None:
        """Carry out `target = value`."""
        match target:
            case ast.Name(name):
                is_global = name in scope.maps[0].get(DECLARED_GLOBAL, ())
                variables = scope.maps[-1] if is_global else scope.maps[0]
                # A name that only an uncertain block sets has that value wherever it can be used.
                variables[name] = UNKNOWN if self._is_uncertain and name in variables else value
            case ast.Tuple(targets) | ast.List(targets):
                unpacks = isinstance(value, (list, tuple)) and len(value) == len(targets)
                items = value if unpacks else [UNKNOWN] * len(targets)
                for each_target, item in zip(targets, items, strict=True):
                    self.assign(each_target, item, scope)
            case ast.Attribute(owner_node, name):
                owner = self.evaluate(owner_node, scope)
                if isinstance(owner, ScriptObject):
                    owner.attributes[name] = UNKNOWN if self._is_uncertain else value
            case ast.Subscript(container, key):
                self._assign_item(self.evaluate(container, scope), self.evaluate(key, scope), value)

    def _assign_item(self, container: Value, key: Value, value: Value) -> None:
        if container == _ENVIRON:
            container = self._library.environment
        if isinstance(container, dict) and isinstance(key, (str, int)):
            container[key] = UNKNOWN if self._is_uncertain else value
        else:
            mark_unknown(container)

    def _known(self, node: ast.expr, scope: NameScope) -> Value:
        """Evaluate an operand that must be plain data. Otherwise raise, making its expression unknown."""
        value = self.evaluate(node, scope)
        if not is_known(value):
            raise ValueError("unknown")
        return value

    def _evaluate(self, node: ast.expr, scope: NameScope) -> Value:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return scope.get(name, ExternalName(name))
            case ast.Await(operand):
                return self.evaluate(operand, scope)
            case ast.JoinedStr(parts):
                return "".join(self._known(part, scope) for part in parts)
            case ast.FormattedValue():
                return self._format_field(node, scope)
            case ast.List(items):
                return [self.evaluate(item, scope) for item in items]
            case ast.Tuple(items):
                return tuple(self.evaluate(item, scope) for item in items)
            case ast.Dict():
                return self._build_dict(node, scope)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return _apply_binary(op, self._known(left, scope), self._known(right, scope))
            case ast.UnaryOp(unary_op, operand):
                return _OPERATORS[type(unary_op)](self._known(operand, scope))
            case ast.BoolOp(bool_op, operands):
                return self._short_circuit(bool_op, operands, scope)
            case ast.IfExp(test, if_true, if_false):
                return self.evaluate(if_true if self._known(test, scope) else if_false, scope)
            case ast.ListComp(item, [clause]) | ast.GeneratorExp(item, [clause]):
                return self._comprehension(item, clause, scope.new_child())
            case ast.Attribute(owner, name):
                return _get_attribute(self.evaluate(owner, scope), name)
            case ast.Subscript():
                return self._get_item(node, scope)
            case ast.Call():
                return self._call(node, scope)
        return UNKNOWN

    def _format_field(self, node: ast.FormattedValue, scope: NameScope) -> str:
        """Format one `{...}` field of an f-string."""
        value = self._known(node.value, scope)
        if node.conversion in _F_STRING_CONVERSIONS:
            value = _F_STRING_CONVERSIONS[node.conversion](value)
        format_spec = self._known(node.format_spec, scope) if node.format_spec else ""
        return format(value, format_spec)

    def _build_dict(self, node: ast.Dict, scope: NameScope) -> dict[Value, Value]:
        result: dict[Value, Value] = {}
        for key_node, value_node in zip(node.keys, node.values, strict=True):
            if key_node is None:  # **mapping
                result.update(self.evaluate(value_node, scope))
            else:
                key = self._known(key_node, scope)
                result[key] = self.evaluate(value_node, scope)
        return result

    def _short_circuit(self, op: ast.boolop, operands: Sequence[ast.expr], scope: NameScope) -> Value:
        """Evaluate a chain of `and` or of `or`."""
        stops_on = isinstance(op, ast.Or)
        for operand in operands[:-1]:
            value = self._known(operand, scope)
            if bool(value) == stops_on:
                return value
        return self.evaluate(operands[-1], scope)

    def _comprehension(self, element: ast.expr, clause: ast.comprehension, scope: NameScope) -> Value:
        items = self.iterate(clause.iter, scope)
        if items is None:
            return UNKNOWN
        values = []
        for item in items:
            self.assign(clause.target, item, scope)
            if all(self.evaluate(test, scope) for test in clause.ifs):
                values.append(self.evaluate(element, scope))
        return values

    def _get_item(self, node: ast.Subscript, scope: NameScope) -> Value:
        container = self.evaluate(node.value, scope)
        key = self._known(node.slice, scope)
        if container == _ENVIRON:
            return self._library.getenv(key, UNKNOWN)
        return container[key]

    def _call(self, node: ast.Call, scope: NameScope) -> Value:
        args = [self.evaluate(argument, scope) for argument in node.args]
        kwargs = self._evaluate_keywords(node.keywords, scope)
        if isinstance(node.func, ast.Attribute):
            owner = self.evaluate(node.func.value, scope)
            callee = _get_attribute(owner, node.func.attr)
            if self._is_uncertain and node.func.attr in MUTATING_METHODS:
                mark_unknown(owner)
            if callee is UNKNOWN:
                return self._library.call_method(owner, node.func.attr, args, kwargs)
        else:
            callee = self.evaluate(node.func, scope)
        if isinstance(callee, ScriptFunction):
            return self._call_function(callee, args, kwargs)
        if isinstance(callee, ExternalName):
            return self._call_external(callee.name, args, kwargs, line=node.lineno)
        return UNKNOWN

    def _evaluate_keywords(self, keywords: Sequence[ast.keyword], scope: NameScope) -> Keywords:
        kwargs: Keywords = {}
        for keyword in keywords:
            self.evaluated_keywords.add(keyword)
            value = self.evaluate(keyword.value, scope)
            if keyword.arg:
                kwargs[keyword.arg] = value
            elif isinstance(value, dict):  # **mapping
                kwargs.update(value)
            else:
                kwargs[UNKNOWN] = UNKNOWN
        return kwargs

    def _call_external(self, name: str, args: list[Value], kwargs: Keywords, *, line: int) -> Value:
        """Call something that the task does not define: a class of ShinkaEvolve, or a library function."""
        if name == "dataclasses.replace" and isinstance(args[0], ScriptObject):
            original = args[0]
            return self._config_calls.record(original.name, [], original.attributes | kwargs, line=line)
        short_name = name.rpartition(".")[2]
        if builds_config(short_name, kwargs):
            return self._config_calls.record(short_name, args, kwargs, line=line)
        if name in ("setattr", "delattr"):
            mark_unknown(args[0])
        return self._library.call_function(name, args, kwargs)


def _apply_binary(op: ast.AST, left: Value, right: Value) -> Value:
    """Apply an operator, unless it would repeat a string or a list so often as to fill the memory."""
    operands = (left, right)
    is_repetition = isinstance(op, ast.Mult) and not all(isinstance(each, (int, float)) for each in operands)
    if is_repetition and any(isinstance(each, int) and each > _MAX_REPETITIONS for each in operands):
        return UNKNOWN
    return _OPERATORS[type(op)](left, right)


def _get_attribute(owner: Value, name: str) -> Value:
    if isinstance(owner, ExternalName):
        return ExternalName(f"{owner.name}.{name}")
    if isinstance(owner, ScriptObject):
        return owner.attributes.get(name, UNKNOWN)
    if isinstance(owner, Path) and name in _PATH_ATTRIBUTES:
        return getattr(owner, name)
    return UNKNOWN
