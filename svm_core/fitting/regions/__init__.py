"""A long table's regions: dividing the rows, the trend of all of them, and each region's local SVMs."""
