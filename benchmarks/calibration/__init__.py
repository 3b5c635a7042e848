"""Measure the error rates of seedproof's tests: `python -m benchmarks.calibration`."""
