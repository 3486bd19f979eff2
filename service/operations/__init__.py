"""One file for each use case, which knows no HTTP. `service`, `cache`, `batches` and `placement` are shared by them.

A child process imports the file whose function it runs, so those files import `Service` for type checking only.
"""
