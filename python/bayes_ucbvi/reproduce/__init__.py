"""Published experiments: each protocol as data, and the code that runs it."""
