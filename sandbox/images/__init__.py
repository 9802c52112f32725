"""The root filesystems that containers start from."""
