"""The web and DNS servers that the benchmarks run against, all on loopback."""
