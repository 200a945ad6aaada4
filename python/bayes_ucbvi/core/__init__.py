"""The types that every layer above speaks: spaces, transitions, policies and rollouts."""
