"""The HTTP interface: routes, pages and the services behind them."""
