"""The tables and figures as a LaTeX document."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from tumorbench.paper.tables import Table

ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\textquotedbl{}"}
    | {"[": "{[}", "*": "{*}"}  # after a row's end, these would be read as its options
    | {"\N{EN DASH}": "--", "\N{MINUS SIGN}": "$-$"}
)


def latex_document(title: str, tables: list[Table], figures: dict[str, str]) -> str:
    """`figures` has each file's caption."""
    environment = Environment(
        loader=PackageLoader("tumorbench.paper"),
        undefined=StrictUndefined,
        block_start_string="<%",
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        comment_start_string="<#",
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"text": _text, "cell": _cell}
    return environment.get_template("results.tex").render(title=title, tables=tables, figures=figures)


def _text(text: str) -> str:
    return " ".join(text.split()).translate(ESCAPES)


def _cell(text: str) -> str:
    """An interval is set smaller than its figure, so that four columns fit a page."""
    figure, bracket, interval = text.partition(" (")
    return (
        rf"\est{{{_text(figure)}}}{{({_text(interval)}}}" if bracket and " to " in interval else _text(text)
    )
