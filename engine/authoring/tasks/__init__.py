"""Workspace tasks in Harbor's folder format: reading them, their rules, and trying them."""
