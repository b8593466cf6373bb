"""From a file of any format to columns of cells, as the file spells them."""
