"""Following a Python script without running it, to learn what it gives to ShinkaEvolve's configs.

A launcher cannot be run: it would start a search, outside the sandbox. So its plain statements are worked
out here, and whatever depends on anything else is UNKNOWN.
"""

import ast
import operator
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from harness.config import read_text
from harness.errors import ConfigError
from harness.research.task.importers.script_library import Library
from harness.research.task.importers.script_values import (
    CHANGING_METHODS,
    PATH_PARTS,
    UNKNOWN,
    Imported,
    OpenFile,
    Record,
    forget,
    is_known,
)

_MAX_STEPS = 200_000
_MAX_CALL_DEPTH = 20
_MAX_REPEAT = 10_000
_CONFIG = re.compile(r"\w*(Evolution|Job|Database)Config|ShinkaEvolveRunner|\w*EvolutionRunner")
_FAULTS = (
    TypeError,
    ValueError,
    LookupError,
    AttributeError,
    ArithmeticError,
    OSError,
    ConfigError,
    yaml.YAMLError,
)
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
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
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
    ast.Not: operator.not_,
    ast.USub: operator.neg,
}
_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("r"): repr, ord("s"): str, ord("a"): ascii}

_Names = ChainMap[str, Any]


@dataclass(frozen=True)
class _Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef
    names: _Names


class _Jump(Exception):
    """A return, break or continue."""

    def __init__(self, kind: type[ast.stmt], value: Any = None) -> None:
        self.kind = kind
        self.value = value


class Script:
    def __init__(self, path: Path, config: dict[str, Any]) -> None:
        """`config` stands for a YAML file whose name is not known."""
        self._path = path
        self._library = Library(path.parent, config)
        self._modules: dict[Path, Record] = {}
        self._nodes: list[ast.AST] = []
        self._followed: set[ast.AST] = set()
        self._steps = self._depth = 0
        self._in_doubt = self._may_have_returned = False
        self.records: list[Record] = []
        """The configs and runners that it makes."""
        self.environment = self._library.environment

    @property
    def loaded_yaml(self) -> bool:
        return self._library.loaded_yaml

    def follow(self) -> dict[str, Any]:
        """Gives the names that it ends with."""
        try:
            names = self._module(self._path, "__main__").values
            self._follow_entry_points(ChainMap(names))
        except (RecursionError, MemoryError, OverflowError):
            raise ConfigError(f"{self._path}: too involved to be read without running it") from None
        return names

    def has_skipped(self, key: str) -> bool:
        """Whether that setting may be given in a place that was not followed."""
        places = (node for node in self._nodes if isinstance(node, ast.keyword) and node.arg == key)
        return not self._has_a_runner and any(node not in self._followed for node in places)

    @property
    def _has_a_runner(self) -> bool:
        return any("Runner" in record.name for record in self.records)

    def _follow_entry_points(self, names: _Names) -> None:
        """A library such as Typer or Fire may be what calls the function that starts the search."""
        functions = [value for value in names.values() if isinstance(value, _Function)]
        for function in reversed(functions):
            if not self._has_a_runner and "Runner(" in ast.unparse(function.node):
                self._enter(function, [], {})

    def _module(self, path: Path, name: str) -> Record:
        if path not in self._modules:
            try:
                tree = ast.parse(read_text(path))
            except (SyntaxError, ValueError) as error:
                line = getattr(error, "lineno", None) or 1
                raise ConfigError(
                    f"{path}:{line}: not valid Python, so its task_sys_msg is not known"
                ) from None
            self._nodes += ast.walk(tree)
            module = self._modules[path] = Record(name, values={"__name__": name, "__file__": str(path)})
            self._body(tree.body, ChainMap(module.values))
        return self._modules[path]

    def _body(self, statements: Sequence[ast.stmt], names: _Names) -> Any:
        """Follows a module or a function, and gives what it returns."""
        outer = self._may_have_returned
        self._may_have_returned = False
        value = None
        try:
            self._block(statements, names)
        except _Jump as jump:
            value = jump.value
        value = UNKNOWN if self._may_have_returned else value
        self._may_have_returned = outer
        return value

    def _block(self, statements: Sequence[ast.stmt], names: _Names) -> None:
        for statement in statements:
            self._statement(statement, names)

    def _statement(self, node: ast.stmt, names: _Names) -> None:
        match node:
            case ast.Assign(targets, value):
                found = self._value(value, names)
                for target in targets:
                    self._assign(target, found, names)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._value(value, names), names)
            case ast.AugAssign(target, op, value):
                self._assign(target, self._value(ast.BinOp(target, op, value), names), names)
            case ast.Expr(value):
                self._value(value, names)
            case ast.Import() | ast.ImportFrom():
                self._import(node, names)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                names[name] = _Function(node, names)
            case ast.ClassDef(name):
                names[name] = UNKNOWN
            case ast.Global(shared):
                names["<global>"] = {*names.maps[0].get("<global>", ()), *shared}
            case ast.If(test, body, otherwise):
                if is_known(holds := self._value(test, names)):
                    self._block(body if holds else otherwise, names)
                else:
                    self._perhaps([body, otherwise], names)
            case ast.For():
                self._loop(node, names)
            case ast.While(_, body):
                self._perhaps([body], names)
            case ast.Match(_, cases):
                self._perhaps([case.body for case in cases], names)
            case ast.With(items, body) | ast.AsyncWith(items, body):
                for item in items:
                    found = self._value(item.context_expr, names)
                    if item.optional_vars:
                        self._assign(item.optional_vars, found, names)
                self._block(body, names)
            case ast.Try(body, _, otherwise, last):
                self._block([*body, *otherwise, *last], names)
            case ast.Return(value):
                raise _Jump(ast.Return, value and self._value(value, names))
            case ast.Break() | ast.Continue():
                raise _Jump(type(node))

    def _perhaps(self, blocks: Sequence[Sequence[ast.stmt]], names: _Names) -> None:
        """Follows blocks that may or may not run. Whatever they change becomes unknown."""
        with self._doubting():
            for block in blocks:
                try:
                    self._block(block, names)
                except _Jump:
                    self._may_have_returned = True

    @contextmanager
    def _doubting(self) -> Iterator[None]:
        before = self._in_doubt
        self._in_doubt = True
        try:
            yield
        finally:
            self._in_doubt = before

    def _loop(self, node: ast.For, names: _Names) -> None:
        if (items := self._items(self._value(node.iter, names))) is None:
            self._assign(node.target, UNKNOWN, names)
            self._perhaps([node.body, node.orelse], names)
            return
        for item in items:
            self._assign(node.target, item, names)
            try:
                self._block(node.body, names)
            except _Jump as jump:
                if jump.kind is ast.Return:
                    raise
                if jump.kind is ast.Break:
                    return
        self._block(node.orelse, names)

    def _items(self, value: Any) -> list[Any] | None:
        if isinstance(value, OpenFile):
            with suppress(OSError, ConfigError):
                return self._library.text_of(value).splitlines(keepends=True)
        return list(value) if isinstance(value, (list, tuple, dict, str)) and is_known(value) else None

    def _import(self, node: ast.Import | ast.ImportFrom, names: _Names) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                names[alias.asname or name] = self._own_module(name) or Imported(name)
            elif (own := self._own_module(node.module or "")) and alias.name == "*":
                names.update({name: value for name, value in own.values.items() if name[0] != "_"})
            elif own:
                names[alias.asname or alias.name] = own.values.get(alias.name, UNKNOWN)
            else:
                names[alias.asname or alias.name] = Imported(f"{node.module}.{alias.name}")

    def _own_module(self, name: str) -> Record | None:
        path = self._path.parent / f"{name.replace('.', '/')}.py"
        return self._module(path, name) if path.is_file() else None

    def _assign(self, target: ast.expr, value: Any, names: _Names) -> None:
        match target:
            case ast.Name(name):
                table = names.maps[-1] if name in names.maps[0].get("<global>", ()) else names.maps[0]
                # A name that only a doubtful block sets has that value wherever it can be used.
                table[name] = UNKNOWN if self._in_doubt and name in table else value
            case ast.Tuple(parts) | ast.List(parts):
                fits = isinstance(value, (list, tuple)) and len(value) == len(parts)
                for part, each in zip(parts, value if fits else [UNKNOWN] * len(parts), strict=True):
                    self._assign(part, each, names)
            case ast.Attribute(owner, name) if isinstance(record := self._value(owner, names), Record):
                record.values[name] = UNKNOWN if self._in_doubt else value
            case ast.Subscript(owner, index):
                holder = self._value(owner, names)
                key = self._value(index, names)
                holder = self.environment if holder == Imported("os.environ") else holder
                if isinstance(holder, dict) and isinstance(key, (str, int)):
                    holder[key] = UNKNOWN if self._in_doubt else value
                else:
                    forget(holder)

    def _value(self, node: ast.expr, names: _Names) -> Any:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise RecursionError
        try:
            return self._expression(node, names)
        except _FAULTS:
            return UNKNOWN

    def _expression(self, node: ast.expr, names: _Names) -> Any:
        def known(part: ast.expr) -> Any:
            if not is_known(value := self._value(part, names)):
                raise ValueError("unknown")
            return value

        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return names.get(name, Imported(name))
            case ast.Await(inner):
                return self._value(inner, names)
            case ast.JoinedStr(parts):
                return "".join(map(known, parts))
            case ast.FormattedValue(inner, conversion, form):
                shown = _CONVERSIONS[conversion](known(inner)) if conversion > 0 else known(inner)
                return format(shown, known(form) if form else "")
            case ast.List(parts) | ast.Tuple(parts):
                values = [self._value(part, names) for part in parts]
                return values if isinstance(node, ast.List) else tuple(values)
            case ast.Dict(keys, parts):
                table: dict[Any, Any] = {}
                for key, part in zip(keys, parts, strict=True):
                    table.update({known(key): self._value(part, names)} if key else self._value(part, names))
                return table
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return _apply(op, known(left), known(right))
            case ast.UnaryOp(sign, inner):
                return _OPERATORS[type(sign)](known(inner))
            case ast.BoolOp(joint, parts):
                for part in parts[:-1]:
                    if bool(found := known(part)) == isinstance(joint, ast.Or):
                        return found
                return self._value(parts[-1], names)
            case ast.IfExp(test, body, otherwise):
                return self._value(body if known(test) else otherwise, names)
            case ast.ListComp(item, [source]) | ast.GeneratorExp(item, [source]):
                return self._comprehension(item, source, names.new_child())
            case ast.Attribute(owner, name):
                return _attribute(self._value(owner, names), name)
            case ast.Subscript(owner, index):
                if (holder := self._value(owner, names)) == Imported("os.environ"):
                    return self._library.variable(known(index), UNKNOWN)
                return holder[known(index)]
            case ast.Call():
                return self._call(node, names)
        return UNKNOWN

    def _comprehension(self, item: ast.expr, source: ast.comprehension, names: _Names) -> Any:
        if (items := self._items(self._value(source.iter, names))) is None:
            return UNKNOWN
        values = []
        for each in items:
            self._assign(source.target, each, names)
            if all(self._value(test, names) for test in source.ifs):
                values.append(self._value(item, names))
        return values

    def _call(self, node: ast.Call, names: _Names) -> Any:
        given = [self._value(part, names) for part in node.args]
        named: dict[Any, Any] = {}
        for keyword in node.keywords:
            self._followed.add(keyword)
            value = self._value(keyword.value, names)
            spread = value if isinstance(value, dict) else {UNKNOWN: UNKNOWN}
            named.update({keyword.arg: value} if keyword.arg else spread)
        if isinstance(node.func, ast.Attribute):
            owner = self._value(node.func.value, names)
            called = _attribute(owner, node.func.attr)
            if self._in_doubt and node.func.attr in CHANGING_METHODS:
                forget(owner)
            if called is UNKNOWN:
                return self._library.call_method(owner, node.func.attr, given, named)
        else:
            called = self._value(node.func, names)
        if isinstance(called, _Function):
            return self._enter(called, given, named)
        if not isinstance(called, Imported):
            return UNKNOWN
        if called.name == "dataclasses.replace" and isinstance(old := given[0], Record):
            return self._record(old.name, node.lineno, [], old.values | named)
        kind = called.name.rpartition(".")[2]
        if _CONFIG.fullmatch(kind) or ("task_sys_msg" in named and kind != "dict"):
            return self._record(kind, node.lineno, given, named)
        if called.name in ("setattr", "delattr"):
            forget(given[0])
        return self._library.call(called.name, given, named)

    def _record(self, kind: str, line: int, given: list[Any], named: dict[Any, Any]) -> Record:
        order = ["task_sys_msg"] if kind == "EvolutionConfig" else ["eval_program_path", "extra_cmd_args"]
        order = ["evo_config", "job_config", "db_config"] if "Runner" in kind else order
        values = dict(zip(order, given, strict=False)) if kind != "DatabaseConfig" else {}
        values |= {key: value for key, value in named.items() if isinstance(key, str)}
        if values.get("python_executable") == Imported("sys.executable"):
            del values["python_executable"]
        is_open = kind != "DatabaseConfig" and (UNKNOWN in named or len(given) > len(order))
        self.records.append(record := Record(kind, line, values, is_open))
        return record

    def _enter(self, function: _Function, given: list[Any], named: dict[str, Any]) -> Any:
        if self._depth >= _MAX_CALL_DEPTH:
            return UNKNOWN
        spec = function.node.args
        outer = function.names
        order = [argument.arg for argument in (*spec.posonlyargs, *spec.args)]
        own = dict.fromkeys([*order, *(argument.arg for argument in spec.kwonlyargs)], UNKNOWN)
        defaults = [
            *zip(reversed(order), reversed(spec.defaults), strict=False),
            *zip((argument.arg for argument in spec.kwonlyargs), spec.kw_defaults, strict=True),
        ]
        if UNKNOWN not in named and not function.node.decorator_list:
            own |= {name: self._value(default, outer) for name, default in defaults if default}
        if spec.kwarg:
            own[spec.kwarg.arg] = {name: value for name, value in named.items() if name not in own}
        own |= dict(zip(order, given, strict=False)) | named
        self._depth += 1
        try:
            return self._body(function.node.body, outer.new_child(own))
        finally:
            self._depth -= 1


def _apply(op: ast.AST, left: Any, right: Any) -> Any:
    repeats = isinstance(op, ast.Mult) and not all(isinstance(side, (int, float)) for side in (left, right))
    if repeats and any(isinstance(side, int) and side > _MAX_REPEAT for side in (left, right)):
        return UNKNOWN
    return _OPERATORS[type(op)](left, right)


def _attribute(owner: Any, name: str) -> Any:
    if isinstance(owner, Imported):
        return Imported(f"{owner.name}.{name}")
    if isinstance(owner, Record):
        return owner.values.get(name, UNKNOWN)
    return getattr(owner, name) if isinstance(owner, Path) and name in PATH_PARTS else UNKNOWN
