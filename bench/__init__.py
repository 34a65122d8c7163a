"""The benchmarks and the chaos run: `make bench`, `make bench-scale` and `make chaos`."""
