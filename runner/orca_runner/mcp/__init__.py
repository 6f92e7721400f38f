"""The Model Context Protocol: serving a session's tools, and calling external servers.

The SDK takes a third of a second to import, so the modules that use it are loaded on first use, by `lazy.load`.
"""
