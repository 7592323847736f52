"""Turns of phrase that captions and messages share."""


def counted(count: int, noun: str) -> str:
    """As in “1 answer” and “1,200 answers”."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
