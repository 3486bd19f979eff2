"""The Open Inference Protocol: tensors in, tensors out.

asked       the whole of a large request, in a child
exchange    a request's JSON, and a model's reply to it
  inputs      tensors → table
  outputs     answer → tensors
    tensors     one tensor's cells, as JSON or as bytes
      messages    the protocol's JSON
packing     compressed bodies
"""
