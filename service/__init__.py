"""The SVM service: train, store and predict over HTTP."""
