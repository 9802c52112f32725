"""HTTP routes. Each module lists its own in `HANDLERS`; `api.access` has the options that guard them."""
