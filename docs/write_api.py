"""Writes api.md from the public names' signatures and docstrings: python docs/write_api.py"""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

import bugspy

HEADING = """# API reference

Every public function, and every class that one returns. [Python](python.md) is the introduction, and
[extending](extending.md) covers `bugspy.extend`. `python docs/write_api.py` writes this page from the source.
"""
# These are public only so that the package's other modules can call them.
PLUMBING = {"carry_out", "engine", "recipe", "read_data", "cells", "marks", "by_variable", "among", "heading"}
HOMES = ("analysis", "results", "views", "samplers.plan")


def classes() -> dict[str, type]:
    """Those that a public call may return."""
    names = [module.name for module in pkgutil.walk_packages(bugspy.__path__, "bugspy.")]
    modules = [import_module(name) for name in names if name.removeprefix("bugspy.").startswith(HOMES)]
    found = {n: c for m in modules for n, c in inspect.getmembers(m, inspect.isclass) if c.__module__ == m.__name__}
    return found | {"Model": bugspy.Model, "Fit": bugspy.Fit}


def described(subject: Any) -> str:
    return " ".join((inspect.getdoc(subject) or "").split()) if subject.__doc__ else ""


def call(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return name + str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def members(owner: type) -> Iterator[tuple[str, Any]]:
    """Each as it is written in a program, and its function."""
    bases = [base for base in owner.__mro__ if base.__module__.startswith("bugspy")]
    for name in dict.fromkeys(name for base in reversed(bases) for name in vars(base)):
        member = inspect.getattr_static(owner, name)
        if name.startswith("_") or name in PLUMBING:
            continue
        if inspect.isfunction(member):
            yield call(name, member), member
        elif isinstance(member, property | cached_property):
            yield name, member.fget if isinstance(member, property) else member.func


def returned(function: Any, known: dict[str, type]) -> list[type]:
    annotation = function.__annotations__.get("return", "")
    return [known[word] for word in re.findall(r"\w+", str(annotation)) if word in known][-1:]


def table(rows: list[tuple[str, Any]], known: dict[str, type]) -> str:
    """Names that explain themselves share a line at the end."""
    lines, plain = [], []
    for text, function in rows:
        links = "".join(f" → [{each.__name__}](#{each.__name__.lower()})" for each in returned(function, known))
        if meaning := described(function).replace("|", r"\|"):
            lines.append(f"| `{text}`{links} | {meaning} |")
        else:
            plain.append(f"`{text}`{links}")
    rest = f"Also {', '.join(plain)}." if lines else f"It has {', '.join(plain)}."
    return "\n\n".join(["\n".join(["| Name | Meaning |", "|---|---|", *lines])] * bool(lines) + [rest] * bool(plain))


def page() -> str:
    known, public = classes(), {name: getattr(bugspy, name) for name in bugspy.__all__}
    functions = [(call(f"bugspy.{name}", each), each) for name, each in public.items() if inspect.isfunction(each)]
    parts = [HEADING.strip(), "## Functions", table(functions, known)]
    owners = [bugspy.Model, bugspy.Fit, *(each for _, function in functions for each in returned(function, known))]
    done = set()
    for owner in owners:  # which grows as more are found
        if owner in done:
            continue
        done.add(owner)
        rows, fields = list(members(owner)), ", ".join(f"`{name}`" for name in getattr(owner, "__match_args__", ()))
        entries = [each for base in vars(owner).get("__orig_bases__", ()) for each in get_args(base)]
        entries = [each for each in entries if each in known.values()]
        owners += [*entries, *(each for _, function in rows for each in returned(function, known))]
        sentences = [
            f"`{call('bugspy.Model', owner)}`." * (owner is bugspy.Model),
            described(owner) * (not owner.__doc__ or not owner.__doc__.startswith(f"{owner.__name__}(")),
            *(f"It maps names to [{each.__name__}](#{each.__name__.lower()})." for each in entries),
            f"Fields: {fields}." * bool(fields),
        ]
        parts += [f"## {owner.__name__}", " ".join(filter(None, sentences)), table(rows, known)]
    errors = [each for each in public.values() if inspect.isclass(each) and issubclass(each, Exception)]
    parts += ["## Errors", "\n".join(f"- `bugspy.{each.__name__}`: {described(each)}" for each in errors)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
