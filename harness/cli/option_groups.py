"""Letting several commands take the same options, which a dataclass declares once."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

Command = Callable[..., None]


def option_group(parameter_name: str, *only: str, **defaults: object) -> Callable[[Command], Command]:
    """Turn a command's parameter, whose type is a dataclass, into an option for each of that one's fields.

    `only` names the fields to take, in the order for `--help`, and `defaults` replace their own. Typer reads
    options from a function's signature, so the command is wrapped in a function that has the fields in its.
    """

    def decorate(command: Command) -> Command:
        own_parameters = inspect.signature(command).parameters
        group = own_parameters[parameter_name].annotation
        fields = inspect.signature(group).parameters
        taken = [
            fields[name].replace(default=defaults.get(name, fields[name].default)) for name in only or fields
        ]

        @wraps(command)
        def wrapper(**arguments: Any) -> None:
            values = {field.name: arguments.pop(field.name) for field in taken}
            command(**arguments, **{parameter_name: group(**values)})

        parameters = [
            parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name, own in own_parameters.items()
            for parameter in (taken if name == parameter_name else [own])
        ]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate
