"""From files and Python objects to chunks of token ids."""
