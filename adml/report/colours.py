"""The colours that tell models apart, in the report and in MLflow."""

# The first are from Okabe and Ito's palette for colour-blind readers.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5e3c99"),
    *("#7f5539", "#117733", "#aa3377", "#999933", "#332288", "#44aa99", "#882255"),
    *("#ee8866", "#6699cc", "#bb5566", "#225555", "#aa88dd", "#666633"),
)
