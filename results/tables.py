"""Rewrite the marked blocks of the documentation from the records in results/runs."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from jinja2 import Environment, FileSystemLoader, StrictUndefined, UndefinedError
from jinja2.runtime import Macro

from results import FORMAT, ROOT, RUNS

PAGES = ("README.md", "docs/results.md", "docs/speed.md", "docs/audit.md")
BLOCK = re.compile(r"(<!-- results\.tables: (\w+) -->)(\n?).*?(<!-- end -->)", re.DOTALL)


def load() -> dict[str, Any]:
    records = {file.stem: json.loads(file.read_text("utf-8")) for file in sorted(RUNS.glob("*.json"))}
    for name, record in records.items():
        if record.get("format") != FORMAT:
            sys.exit(f"results/runs/{name}.json is not in format {FORMAT}.")
    return records


def environment(records: dict[str, Any]) -> Environment:
    jinja = Environment(
        loader=FileSystemLoader(ROOT / "results" / "templates"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.globals |= {"records": records, "runs": {name: run["metrics"] for name, run in records.items()}}
    jinja.filters |= {
        "percent": lambda share, digits=1: f"{100 * share:.{digits}f}%",
        "fixed": lambda value, digits: f"{+value:.{digits}f}",  # the plus makes Jinja name a missing figure
        "thousands": lambda count: f"{+count:,}",
    }
    return jinja


def render(page: str, text: str, jinja: Environment) -> str:
    """`text`, with each block replaced by the macro of that name in the page's template."""
    module = jinja.get_template(f"{Path(page).stem}.jinja").module
    macros = {name: value for name, value in vars(module).items() if isinstance(value, Macro)}
    if odd := macros.keys() ^ {found[2] for found in BLOCK.finditer(text)}:
        sys.exit(f"{page} and its template must have the same blocks. Only one has {', '.join(sorted(odd))}.")

    def fill(found: re.Match[str]) -> str:
        start, name, newline, end = found.groups()
        content = macros[name]().strip()
        gap = newline * 2 if content else ""
        return f"{start}{gap}{content}{gap or newline}{end}"

    return BLOCK.sub(fill, text)


def main(
    check: Annotated[bool, typer.Option(help="Write nothing, and fail on a difference.")] = False,
) -> None:
    jinja, changed = environment(load()), {}
    for page in PAGES:
        text = (ROOT / page).read_text("utf-8")
        try:
            if (fresh := render(page, text, jinja)) != text:
                changed[page] = fresh
        except UndefinedError as error:
            sys.exit(f"{page} needs a figure that the records lack: {error}")
    if check and changed:
        sys.exit(f"The records disagree with {', '.join(changed)}. Run `python -m results.tables`.")
    for page, text in changed.items():
        (ROOT / page).write_text(text, "utf-8")
        print(f"Rewrote {page}")


if __name__ == "__main__":
    typer.run(main)
