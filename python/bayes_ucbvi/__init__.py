"""Learn to act in an unknown episodic decision process in as few episodes as possible."""
