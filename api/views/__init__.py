"""Request and response shapes. They import nothing heavy, since the client shares them."""
