"""The projected power method and its applications."""
