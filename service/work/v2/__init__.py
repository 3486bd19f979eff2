"""The Open Inference Protocol: tensors in, tensors out.

replies     a model's reply to a request
requests    a body, unpacked and checked
  inputs      tensors → table
  outputs     answer → tensors
    tensors     one tensor's cells, as JSON or as bytes
      messages    the protocol's JSON
"""
