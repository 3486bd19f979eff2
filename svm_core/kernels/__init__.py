"""Each kernel's formula once, and the products with a kernel matrix that is never stored."""
