"""A trained model, and what it says about itself and about new rows."""
