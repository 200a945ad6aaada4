"""What the outcomes seen say of a policy: its intervals, a safe change, and a verdict."""
