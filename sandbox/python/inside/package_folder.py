"""Where an image holds its packages. The worker imports this too, on whatever system it runs."""

USER_BASE = "/opt/runstone-packages"


def site_folder(python_version: str) -> str:
    """Where Python looks for a user's packages, so that one which a program starts finds them too."""
    return f"{USER_BASE}/lib/python{python_version}/site-packages"
