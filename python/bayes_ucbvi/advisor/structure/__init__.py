"""What each variable and the reward depend on, learned from transitions."""
