"""Speed and accuracy against baselines. Each module has `measure()`; `python -m benchmarks` runs them."""
