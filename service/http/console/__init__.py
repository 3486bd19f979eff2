"""The pages: HTML to operations and back."""
