"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import is_float_dtype

FORMULA = re.compile(r"\s*(?![+-]\d+(\.\d+)?\Z)[=+@-]")  # a signed number is not one


def csv_text(frame: pd.DataFrame) -> str:
    """CSV in which any text that a spreadsheet would run as a formula starts with an apostrophe."""
    columns = [_texts(column) for _, column in frame.items()]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(map(inert, frame.columns))
    for start in range(0, len(frame), 1000):
        writer.writerows(zip(*(column[start : start + 1000].to_pylist() for column in columns)))
    return text.getvalue()


def _texts(column: pd.Series) -> pa.Array:
    if is_float_dtype(column):  # Arrow writes the same shortest digits as Python, many times sooner
        text = pa.array(column).cast(pa.string())
        whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        return pc.if_else(whole, pc.binary_join_element_wise(text, ".0", ""), text)
    return pa.array([None if pd.isna(value) else str(inert(value)) for value in column], pa.string())


def inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value
