"""Times the product beside its peers and judges its answers. Run it with `make bench DATA=folder`."""
