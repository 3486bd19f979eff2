"""The Open Inference Protocol: tensors in, tensors out.

exchange    a request's JSON, and a model's reply to it
  inputs      tensors → table
  outputs     answer → tensors
    tensors     one tensor's cells, as JSON or as bytes
      messages    the protocol's JSON
compression compressed bodies
"""
