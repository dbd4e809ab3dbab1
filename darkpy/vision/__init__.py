"""Pictures to tensors, and tensors to boxes and classes."""
