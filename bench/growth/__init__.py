"""Every public call and command, at a usual size and at ten times it along each axis.

    python -m bench.growth [--cases NAME ...] [--axes NAME ...] [--calls TEXT ...] [--rows 40]

It prints the growth of CPU time and of peak memory, worst first. It needs Linux.

A case is a function whose defaults are its usual sizes. It makes its inputs in the current folder,
and returns its calls by name.
"""
