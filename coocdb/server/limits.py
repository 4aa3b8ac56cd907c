"""What one request may ask for. docs/service.md states the same numbers."""

MAX_BODY_BYTES = 16 << 20
MAX_HEAD_BYTES = 64 << 10  # the address and the headers
MAX_PAIRS = 100_000
MAX_TOPICS = 1000
MAX_TOPIC_WORDS = 100
MAX_TOPICS_CHARACTERS = 1_000_000
MAX_WORD_CHARACTERS = 1024
MAX_WIDTH = 1000
MAX_LISTED = 10_000
MAX_PASSAGES = 1000
MAX_CONTEXT = 100
