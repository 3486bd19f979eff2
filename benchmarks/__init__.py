"""Times svm_core beside its peers and judges every answer. Run it with `make bench DATA=folder`."""
