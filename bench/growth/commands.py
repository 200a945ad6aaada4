"""Running a command in this process, so that Python's start is not timed."""

import bayes_ucbvi as bu
from bayes_ucbvi import cli


def command(line):
    def call():
        if status := cli.main(line.split()):
            raise bu.InputError(f"exit status {status}")

    return call
