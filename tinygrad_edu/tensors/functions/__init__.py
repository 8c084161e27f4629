"""The functions on tensors, by topic. Most are methods of `Tensor` too."""
