"""What differs between classification, regression and novelty."""
