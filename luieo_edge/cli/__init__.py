"""The `luieo` command: a thin layer over the rest of the package."""
