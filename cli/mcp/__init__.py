"""The MCP server: thin tools over the client, for coding agents."""
