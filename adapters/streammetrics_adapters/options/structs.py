"""An option is a field of a struct. `flags` makes it a flag, and `build` reads it from a table."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec
from typer import Option

from ..errors import InputError, brief, nearest

S = TypeVar("S", bound=msgspec.Struct)


def option(help: str, metavar: str | None = None, panel: str | None = None, *names: str) -> Any:
    """How a field shows in `--help`."""
    return Option(*names, help=help, metavar=metavar, rich_help_panel=panel)


def build(cls: type[S], table: Mapping[str, Any], *, prefix: str = "") -> S:
    """The struct that a table describes. Keys are spelled as flags or with underscores."""
    fields = {field.name: field for field in msgspec.structs.fields(cls)}
    spelled = {name: prefix + name.replace("_", "-") for name in fields}
    given = {}
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if name not in fields:
            raise InputError(f"unknown key {brief(key)}; {nearest(key, spelled.values())}")
        if name in given:
            raise InputError(f"{spelled[name]} is given twice")
        given[name] = _convert(value, fields[name].type, spelled[name])
    if missing := [spelled[name] for name in fields if fields[name].required and name not in given]:
        raise InputError(f"missing {', '.join(missing)}")
    try:
        return cls(**given)
    except ValueError as error:
        raise InputError(str(error)) from None


def _convert(value: Any, hint: Any, name: str) -> Any:
    hint = _bare(hint)
    if get_origin(hint) is list and not isinstance(value, list):
        value = list(value) if isinstance(value, tuple) else [value]
    if hint == list[str]:  # classes = [1, 2, 3]
        value = [str(item) if isinstance(item, int | float) else item for item in value]
    elif hint is str and isinstance(value, int | float):  # window = 1000, positive = true
        value = str(value)
    elif get_origin(hint) is Literal:
        if (word := str(value).strip().lower()) not in get_args(hint):
            raise InputError(f"{name} cannot be {brief(value)}; {nearest(word, get_args(hint))}")
        return word
    try:
        return msgspec.convert(value, hint, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{name} cannot be {brief(value)}: {str(error).lower()}") from None


def _bare(hint: Any) -> Any:
    """`hint` without its annotations and without `| None`."""
    if get_origin(hint) is Annotated or type(None) in get_args(hint):
        return _bare(get_args(hint)[0])
    return hint


def flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each field of its `options` parameter, which is a struct.

    If that is typed `Struct | None`, it is None when no such flag is given.
    """
    hint = get_type_hints(command)["options"]
    cls = _bare(hint)
    hints = get_type_hints(cls, include_extras=True)
    fields = [f for f in msgspec.structs.fields(cls) if get_origin(hints[f.name]) is Annotated]
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    parameters = [_flag(field, hints[field.name]) for field in fields]
    parameters += [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own]

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {f.name: v for f in fields if (v := arguments.pop(f.name)) not in (None, [])}
        options = build(cls, given, prefix="--") if given or hint is cls else None
        command(options=options, **arguments)

    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags


def _flag(field: msgspec.structs.FieldInfo, hint: Any) -> inspect.Parameter:
    """Typer only collects the flag. Its default and its choices are for `build` to apply."""
    kind, info = _bare(hint), copy.copy(get_args(hint)[1])
    info.default, info.param_decls = f"--{field.name.replace('_', '-')}", ()
    if field.required:
        info.help += " Required."
    elif field.default not in (None, False, msgspec.NODEFAULT):
        info.help += f" Default: {field.default}."
    kind = str if get_origin(kind) is Literal else kind
    annotation = Annotated[kind | None, info]  # type: ignore[valid-type]
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
