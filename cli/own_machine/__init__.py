"""`challenge run`: this machine answers the public tasks, and the server judges them."""
