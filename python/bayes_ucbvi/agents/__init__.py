"""Learning on numbered states and actions: the algorithms, the one agent, and its runs."""
