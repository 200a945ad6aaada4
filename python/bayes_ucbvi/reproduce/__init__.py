"""Published experiments and benchmark suites: each protocol as data, which `compare` runs."""
