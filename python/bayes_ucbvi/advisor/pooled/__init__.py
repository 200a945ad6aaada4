"""Borrowing from a state's other actions, where the state is a label with no structure to find."""
