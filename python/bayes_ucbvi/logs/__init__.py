"""Logs as people keep them: from a table's rows to steps that follow one another."""
