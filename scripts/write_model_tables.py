"""Write the lists of a model's tables in docs/models.md, from model/schema/."""

import re
from pathlib import Path

import numpy as np

from surefoot.model.schema import SCHEMA
from surefoot.model.table import LARGEST_PARAMETER, Table

PAGE = Path(__file__).parents[1] / "docs" / "models.md"


def numbers(value: object) -> str:
    return ", ".join(f"{x:g}" for x in np.ravel(value)).replace("inf", "∞").replace("-", "−")


def valid_range(table: Table) -> str:
    rules = {
        "> 0": table.positive,
        f"≥ {numbers(table.least)}": table.least > -LARGEST_PARAMETER,
        f"≤ {numbers(table.most)}": table.most < LARGEST_PARAMETER,
        f"≤ `{table.not_above}`": table.not_above,
    }
    return ", ".join(rule for rule, applies in rules.items() if applies)


def row(name: str, table: Table) -> list[str]:
    cells = [f"`{name}`", table.shape.replace(",", " ×") or "scalar", table.unit]
    if table.is_parameter:
        cells += ["" if table.default is None else numbers(table.default), valid_range(table)]
    return [*cells, table.meaning]


def listing(parameters: bool) -> str:
    head = ["Name", "Shape", "Unit", *["Default", "Range"] * parameters, "Meaning"]
    rows = [row(name, table) for name, table in SCHEMA.items() if table.is_parameter == parameters]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [head, ["---"] * len(head), *rows])


def current_page() -> str:
    """The page, with the table under each of its two marks written anew."""
    marked = r"(<!-- scripts/write_model_tables.py writes the (parameters|tables) -->\n\n)(\|.*\n)+"
    text = PAGE.read_text("utf-8")
    return re.sub(marked, lambda found: found[1] + listing(found[2] == "parameters"), text)


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8")
