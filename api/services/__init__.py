"""What can be done, and by whom. Routes and pages are thin covers over these functions."""
