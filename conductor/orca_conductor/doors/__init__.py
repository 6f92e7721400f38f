"""Other protocols, translated onto the run service. Their routes are in `routes`.

The MCP and A2A SDKs are slow to import, so `mcp` and `a2a` are loaded on first use, by `lazy.load`.
"""

import os

# The A2A SDK reads this as it is imported. Its own tracing is deprecated, and a run has its spans already.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
