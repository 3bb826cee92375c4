"""The console's token: the one in the settings, or one that is made once and kept."""

import secrets
from pathlib import Path

from dicom_node.settings import Settings


def token_file(settings: Settings) -> Path:
    return settings.data_dir / "console.token"


def console_token(settings: Settings) -> str:
    if settings.console.token:
        return settings.console.token.get_secret_value()
    path = token_file(settings)
    path.touch(mode=0o600)
    token = path.read_text().strip()
    if len(token) < 16:  # new, or cut short by a crash
        token = secrets.token_urlsafe(24)
        path.write_text(token + "\n")
    return token
