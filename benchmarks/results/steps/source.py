"""What a Python file names, read from its syntax tree."""

import ast


def imports(module: ast.Module) -> set[str]:
    """The top-level packages that it imports."""
    names = []
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append(node.module or "")
    return {name.partition(".")[0] for name in names}


def calls(module: ast.Module) -> set[str]:
    """The functions that it calls by a bare name."""
    functions = [node.func for node in ast.walk(module) if isinstance(node, ast.Call)]
    return {function.id for function in functions if isinstance(function, ast.Name)}
