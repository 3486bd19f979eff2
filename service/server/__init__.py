"""`svm serve`: the port, the keys, the workers and the application's wiring."""
