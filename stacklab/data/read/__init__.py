"""From a file of any format to raw columns, whose cells are not yet parsed."""
