"""What an `MDP` is made of, and the conversions from arrays and to and from Gymnasium."""
