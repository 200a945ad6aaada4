"""The one kind of error that is the user's to mend."""


class InputError(ValueError):
    """A mistake in an argument, a file or a simulator. Its message names the cause."""
