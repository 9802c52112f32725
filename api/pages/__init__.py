"""The web pages. A handler parses, calls the services that the API calls, and renders a template."""
