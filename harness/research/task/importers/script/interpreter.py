"""Interpreting a script's modules, functions and statements."""

import ast
from collections import ChainMap
from collections.abc import Sequence
from pathlib import Path

from harness.config import read_text
from harness.errors import ConfigError
from harness.research.task.importers.configs import YamlDocument
from harness.research.task.importers.script.config_calls import PROMPT_KEY, ConfigCalls
from harness.research.task.importers.script.expressions import DECLARED_GLOBAL, ExpressionEvaluator
from harness.research.task.importers.script.library import SimulatedLibrary
from harness.research.task.importers.script.values import (
    UNKNOWN,
    ExternalName,
    Keywords,
    NameScope,
    ScriptFunction,
    ScriptObject,
    Value,
    is_known,
)

_MAX_CALL_DEPTH = 20


class _Jump(Exception):
    """Raised to carry out a `return`, `break` or `continue`."""

    def __init__(self, kind: type[ast.stmt], value: Value = None) -> None:
        self.kind = kind
        self.value = value


class ScriptInterpreter:
    """Interprets one script, with the modules of the task that it imports.

    After `run`, `config_calls` has the configs and runners that the script built, and `library` has the
    environment variables that it set. `fallback_config` stands for a YAML file whose name is unknown.
    """

    def __init__(self, path: Path, fallback_config: YamlDocument) -> None:
        self.config_calls = ConfigCalls()
        self.library = SimulatedLibrary(path.parent, fallback_config)
        self._path = path
        self._expressions = ExpressionEvaluator(
            library=self.library, config_calls=self.config_calls, call_function=self._call_function
        )
        self._modules: dict[Path, ScriptObject] = {}
        self._all_keywords: list[ast.keyword] = []
        self._call_depth = 0
        self._may_have_returned = False

    def run(self) -> dict[str, Value]:
        """Interpret the script as the main module, and return its global variables."""
        try:
            global_names = self._load_module(self._path, "__main__").attributes
            self._call_entry_points(global_names)
        except (RecursionError, MemoryError, OverflowError):
            raise ConfigError(f"{self._path}: too involved to be read without running it") from None
        return global_names

    def may_have_missed(self, key: str) -> bool:
        """Whether no runner was seen, and a call that was never reached has this keyword argument."""
        if self.config_calls.has_runner:
            return False
        evaluated = self._expressions.evaluated_keywords
        return any(keyword.arg == key and keyword not in evaluated for keyword in self._all_keywords)

    def _call_entry_points(self, global_names: dict[str, Value]) -> None:
        """Until a runner is built, call each function that mentions one, the last first.

        The script may leave that call to a library such as Typer or Fire.
        """
        functions = [value for value in global_names.values() if isinstance(value, ScriptFunction)]
        for function in reversed(functions):
            if not self.config_calls.has_runner and "Runner(" in ast.unparse(function.node):
                self._call_function(function, [], {})

    def _load_module(self, path: Path, name: str) -> ScriptObject:
        """Interpret a file of the task the first time that it is imported, and return the module."""
        if path in self._modules:
            return self._modules[path]
        try:
            tree = ast.parse(read_text(path))
        except (SyntaxError, ValueError) as error:
            line = getattr(error, "lineno", None) or 1
            raise ConfigError(f"{path}:{line}: not valid Python, so its {PROMPT_KEY} is not known") from None
        self._all_keywords += [node for node in ast.walk(tree) if isinstance(node, ast.keyword)]
        module = ScriptObject(name, attributes={"__name__": name, "__file__": str(path)})
        self._modules[path] = module
        self._execute_body(tree.body, ChainMap(module.attributes))
        return module

    def _call_function(self, function: ScriptFunction, args: list[Value], kwargs: Keywords) -> Value:
        if self._call_depth >= _MAX_CALL_DEPTH:
            return UNKNOWN
        local_names = self._bind_parameters(function, args, kwargs)
        self._call_depth += 1
        try:
            return self._execute_body(function.node.body, function.scope.new_child(local_names))
        finally:
            self._call_depth -= 1

    def _bind_parameters(
        self, function: ScriptFunction, args: list[Value], kwargs: Keywords
    ) -> dict[str, Value]:
        """Return the local variables that a call starts with. A parameter with no value is unknown."""
        signature = function.node.args
        positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
        keyword_only = [parameter.arg for parameter in signature.kwonlyargs]
        local_names = dict.fromkeys([*positional, *keyword_only], UNKNOWN)
        # A decorator or an unknown **mapping may supply a value in place of any default.
        if UNKNOWN not in kwargs and not function.node.decorator_list:
            defaults = [
                *zip(reversed(positional), reversed(signature.defaults), strict=False),
                *zip(keyword_only, signature.kw_defaults, strict=True),
            ]
            for name, default in defaults:
                if default:
                    local_names[name] = self._expressions.evaluate(default, function.scope)
        if signature.kwarg:
            extra = {name: value for name, value in kwargs.items() if name not in local_names}
            local_names[signature.kwarg.arg] = extra
        local_names.update(zip(positional, args, strict=False))
        local_names.update(kwargs)
        return local_names

    def _execute_body(self, statements: Sequence[ast.stmt], scope: NameScope) -> Value:
        """Execute the body of a module or a function, and return what it returns."""
        caller_may_have_returned = self._may_have_returned
        self._may_have_returned = False
        result = None
        try:
            self._execute_block(statements, scope)
        except _Jump as jump:
            result = jump.value
        if self._may_have_returned:
            result = UNKNOWN
        self._may_have_returned = caller_may_have_returned
        return result

    def _execute_block(self, statements: Sequence[ast.stmt], scope: NameScope) -> None:
        for statement in statements:
            self._execute(statement, scope)

    def _execute_uncertain(self, blocks: Sequence[Sequence[ast.stmt]], scope: NameScope) -> None:
        """Execute blocks that may or may not run. Whatever they change becomes unknown."""
        with self._expressions.uncertain():
            for block in blocks:
                try:
                    self._execute_block(block, scope)
                except _Jump:
                    self._may_have_returned = True

    def _execute(self, node: ast.stmt, scope: NameScope) -> None:
        """Execute one statement. A kind that is not listed here is skipped."""
        evaluate = self._expressions.evaluate
        match node:
            case ast.Assign(targets, value):
                self._execute_assignment(targets, value, scope)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._execute_assignment([target], value, scope)
            case ast.AugAssign(target, op, value):
                self._execute_assignment([target], ast.BinOp(target, op, value), scope)
            case ast.Expr(value):
                evaluate(value, scope)
            case ast.Import():
                self._execute_import(node, scope)
            case ast.ImportFrom():
                self._execute_import_from(node, scope)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                scope[name] = ScriptFunction(node, scope)
            case ast.ClassDef(name):
                scope[name] = UNKNOWN
            case ast.Global(names):
                scope[DECLARED_GLOBAL] = {*scope.maps[0].get(DECLARED_GLOBAL, ()), *names}
            case ast.If():
                self._execute_if(node, scope)
            case ast.For():
                self._execute_for(node, scope)
            case ast.While(_, body):
                self._execute_uncertain([body], scope)
            case ast.Match(_, cases):
                self._execute_uncertain([case.body for case in cases], scope)
            case ast.With() | ast.AsyncWith():
                self._execute_with(node, scope)
            case ast.Try(body, _, else_block, finally_block):
                self._execute_block([*body, *else_block, *finally_block], scope)
            case ast.Return(value):
                raise _Jump(ast.Return, evaluate(value, scope) if value else None)
            case ast.Break() | ast.Continue():
                raise _Jump(type(node))

    def _execute_assignment(self, targets: Sequence[ast.expr], source: ast.expr, scope: NameScope) -> None:
        value = self._expressions.evaluate(source, scope)
        for target in targets:
            self._expressions.assign(target, value, scope)

    def _execute_if(self, node: ast.If, scope: NameScope) -> None:
        condition = self._expressions.evaluate(node.test, scope)
        if is_known(condition):
            self._execute_block(node.body if condition else node.orelse, scope)
        else:
            self._execute_uncertain([node.body, node.orelse], scope)

    def _execute_for(self, node: ast.For, scope: NameScope) -> None:
        items = self._expressions.iterate(node.iter, scope)
        if items is None:
            self._expressions.assign(node.target, UNKNOWN, scope)
            self._execute_uncertain([node.body, node.orelse], scope)
            return
        for item in items:
            self._expressions.assign(node.target, item, scope)
            try:
                self._execute_block(node.body, scope)
            except _Jump as jump:
                if jump.kind is ast.Return:
                    raise
                if jump.kind is ast.Break:
                    return
        self._execute_block(node.orelse, scope)

    def _execute_with(self, node: ast.With | ast.AsyncWith, scope: NameScope) -> None:
        for item in node.items:
            value = self._expressions.evaluate(item.context_expr, scope)
            if item.optional_vars:
                self._expressions.assign(item.optional_vars, value, scope)
        self._execute_block(node.body, scope)

    def _execute_import(self, node: ast.Import, scope: NameScope) -> None:
        for alias in node.names:
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            scope[alias.asname or name] = self._import_from_task(name) or ExternalName(name)

    def _execute_import_from(self, node: ast.ImportFrom, scope: NameScope) -> None:
        module = self._import_from_task(node.module or "")
        for alias in node.names:
            local_name = alias.asname or alias.name
            if module is None:
                scope[local_name] = ExternalName(f"{node.module}.{alias.name}")
            elif alias.name == "*":
                scope.update({name: value for name, value in module.attributes.items() if name[0] != "_"})
            else:
                scope[local_name] = module.attributes.get(alias.name, UNKNOWN)

    def _import_from_task(self, name: str) -> ScriptObject | None:
        """Load the task's own module of this name. Return None if the task has none."""
        path = self._path.parent / f"{name.replace('.', '/')}.py"
        return self._load_module(path, name) if path.is_file() else None
