"""Fixed limits of size. docs/limits.md states them for users."""

KIB = 1024
MIB = 1024 * KIB

REQUEST_BYTES = 8 * MIB
# Bodies and prompts over the first size share a budget: in each conductor while they arrive, in each runner while live.
SMALL_BODY_BYTES = 64 * KIB
LARGE_BODIES_BYTES = 128 * MIB
PAGE_BYTES = 64 * MIB
EVENT_BYTES = 1 * MIB
ANSWER_BYTES = 8 * MIB
RUN_LOG_BYTES = 128 * MIB
CONVERSATION_BYTES = 32 * MIB
TOOL_OUTPUT_BYTES = 256 * KIB
STATE_CHUNK_BYTES = 512 * KIB
# The longest line between components: a whole answer, every character escaped.
LINE_BYTES = 7 * ANSWER_BYTES
PAGE_SIZE = 200
DELEGATION_DEPTH = 3


def mebibytes(size: int) -> str:
    return f"{size / MIB:.4g} MiB"
