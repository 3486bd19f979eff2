"""Each route translates HTTP into one operation."""
