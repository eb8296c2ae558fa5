"""Phrases that the messages of runs and steps share."""


def seconds_text(seconds: float) -> str:
    return "1 second" if seconds == 1 else f"{seconds:g} seconds"
