"""Known equations as a dynamics model: only the distributions of their events are learned."""
