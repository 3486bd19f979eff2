"""What a table's columns hold, and what each one is for."""
