"""Containers in which an agent works for many turns, and in which tests then grade its work."""
