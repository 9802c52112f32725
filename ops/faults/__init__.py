"""Runs episodes on real processes while breaking them, and checks that nothing was lost."""
