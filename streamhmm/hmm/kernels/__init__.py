"""How kernels are compiled, and the form in which they read a model."""
