"""The reference pages, built from the source. To write them again: python tests/manual/reference.py"""

import inspect
import re
from pathlib import Path

import firsttouch as ft
from firsttouch.settings.model import STEPS

DOCS = Path(__file__).parents[2] / "docs"

SETTINGS_HEAD = """# Settings

Each setting has one name: `min_return=0.03` in Python, `min_return = 0.03` in a TOML file, and
`--min-return 0.03` as a flag. A share may also be written `"3%"`. Keywords and flags override the file that
`config` names, and paths in that file start from its folder. A switch is turned off as `--no-adjust`, and
`primary`, `refit`, `sector` and `columns` may be given several times. In Python, a table may stand for a path,
and a function or estimator for `file.py:name`. This page is built from `ft.Settings`.
"""


def settings_page():
    parts = [SETTINGS_HEAD]
    for step in STEPS:
        parts.append(f"## {step}\n\n| Setting | Default | Meaning |\n|---|---|---|")
        for name, field in ft.Settings.model_fields.items():
            if ft.Settings.step_of(name) == step:
                default = ", ".join(field.default) if isinstance(field.default, tuple) else field.default
                shown = "" if default in (None, "") else f"`{str(default).lower().removesuffix('.0')}`"
                parts.append(f"| `{name}` | {shown} | {field.description} |")
        parts.append("")
    return "\n".join(parts)


def api_page():
    parts = [
        "# API reference\n\nEverything is reached as `ft.NAME`. This page is built from the docstrings.\n"
    ]
    for name in sorted(ft.__all__, key=str.lower):
        thing = getattr(ft, name)
        members = (
            [(f"{name}.{own}", getattr(thing, own)) for own in thing.__all__]
            if inspect.ismodule(thing)
            else []
        )
        for title, member in members or [(name, thing)]:
            if callable(member):
                parts += entry("##", f"ft.{title}", member)
                parts += [
                    line for pair in methods(member) for line in entry("###", f"{title}.{pair[0]}", pair[1])
                ]
    return "\n".join(parts)


def methods(thing):
    if not inspect.isclass(thing) or thing is ft.Settings:
        return []
    own = {
        name: member
        for kind in thing.__mro__[::-1]
        if kind.__module__.startswith("firsttouch")
        for name, member in vars(kind).items()
    }
    found = {
        name: getattr(member, "func", None) or getattr(member, "fget", None) or getattr(thing, name)
        for name, member in own.items()
        if name[0] != "_"
    }
    return [
        (name, member)
        for name, member in found.items()
        if inspect.isroutine(member) and member.__doc__ and member.__module__.startswith("firsttouch")
    ]


def entry(level, title, thing):
    is_plain = not inspect.isclass(thing) or (
        thing.__init__.__code__.co_filename.endswith(".py") and thing is not ft.Settings
        if hasattr(thing.__init__, "__code__")
        else False
    )
    parameters = (
        [
            one.replace(annotation=one.empty)
            for one in inspect.signature(thing).parameters.values()
            if one.name != "self"
        ]
        if is_plain
        else []
    )
    call = f"`{title}{inspect.Signature(parameters)}`\n\n" if parameters else ""
    return [f"{level} {title}\n\n{call}{markdown(inspect.getdoc(thing) or '')}\n"]


def markdown(docstring):
    blocks = []
    for block in docstring.split("\n\n"):
        head, _, body = block.partition("\n")
        if ">>>" in block:
            blocks.append(
                "```pycon\n"
                + inspect.cleandoc("\n" + (body if head.endswith(":") and ">>>" not in head else block))
                + "\n```"
            )
        elif head in ("Args:", "Attributes:", "Raises:"):
            blocks.append(re.sub(r"(?m)^    ([*\w, ]+):", r"- `\1`:", re.sub(r"\n {8,}", " ", body)))
        elif head == "Returns:":
            blocks.append("Returns: " + " ".join(body.split()))
        else:
            blocks.append(block)
    return "\n\n".join(blocks)


PAGES = {"settings.md": settings_page, "api.md": api_page}

if __name__ == "__main__":
    for file, build in PAGES.items():
        (DOCS / file).write_text(build(), encoding="utf-8")
