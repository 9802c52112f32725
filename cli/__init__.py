"""The command line, the HTTP client, local records and the MCP server."""
