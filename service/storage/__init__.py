"""The data folder: the catalogue, the files that it names, and who is using them."""
