"""Values as they go into tables, and names as they are compared."""


def clock(seconds: float, decimals: int = 6) -> str:
    """HH:MM:SS.ssssss"""
    minutes, rest = divmod(round(seconds * 10**decimals), 60 * 10**decimals)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest / 10**decimals:0{decimals + 3}.{decimals}f}"


def as_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def class_key(name: str) -> str:
    """Classes are matched by name, whatever its case and spacing."""
    return " ".join(name.replace("_", " ").casefold().split())
