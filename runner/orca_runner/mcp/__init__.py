"""The Model Context Protocol: serving a session's tools, and calling external servers.

The SDK takes a third of a second to import, so the modules that use it are loaded on first use, by `lazy.load`.
"""

import logging

# The SDK logs what its peers send, and a server may echo a credential. Failures are reported by the callers here.
for _name in ("mcp", "client", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)
