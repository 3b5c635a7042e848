"""Companies with several share classes: one `permco`, and a `permno` for each class."""

import pandas as pd

from seedproof.sources.exports import WrdsExports


def find_multi_class_companies(exports: WrdsExports) -> pd.DataFrame:
    """Find `permno, permco` for each class of a multi-class company, in any export with both."""
    pairs = pd.concat(
        table[["permno", "permco"]].dropna().drop_duplicates()
        for table in exports.tables.values()
        if "permco" in table
    ).drop_duplicates("permno")
    return pairs[pairs.duplicated("permco", keep=False)]


def sum_company_caps(bars: pd.DataFrame, permcos: pd.DataFrame) -> pd.DataFrame:
    """Sum `permno, date, market_cap` over each company's classes, from its second listing on.

    `bars` must be in date order within each `permno`.
    """
    rows = bars[["permno", "date", "market_cap"]].merge(permcos, on="permno")
    # A class without a trade on a date keeps its last value.
    class_caps = rows.groupby("permno")["market_cap"].ffill()
    by_company = class_caps.groupby([rows["permco"], rows["date"]])
    # Rows before the second class was listed would reveal that listing in advance.
    has_listed = (by_company.transform("count") > 1).groupby(rows["permno"]).cummax()
    return rows.assign(market_cap=by_company.transform("sum"))[has_listed].drop(columns="permco")


def copy_to_classes(table: pd.DataFrame, date_column: str, permcos: pd.DataFrame) -> pd.DataFrame:
    """Copy the rows that Compustat links to a primary class to the company's other classes.

    The key of `table` is `permno` and `date_column`. A class's own row takes precedence.
    """
    copies = table.merge(permcos, on="permno").drop(columns="permno").merge(permcos, on="permco")
    keys = ["permno", date_column]
    return pd.concat([table, copies[table.columns]]).drop_duplicates(keys).sort_values(keys)
