"""An example maintain. Dueline loads every file in its home's `maintains` folder."""

import csv
from datetime import date
from decimal import Decimal
from pathlib import Path

from dueline import Context, maintain


@maintain(public=True)
def shop_total_sales(context: Context, folder: str, day: date) -> str:
    """Adds up one day's sales."""
    with Path(folder, f"sales-{day}.csv").open(newline="") as file:
        amounts = [Decimal(row["amount"]) for row in csv.DictReader(file)]
    if not amounts:
        context.warn("Nothing was sold.")
    print(f"Read {len(amounts)} sales of {day}")
    return f"{sum(amounts):.2f} EUR"
