"""A torch module's weights, buffers and modes."""
