"""Matrix and copy instructions, their tilings, and their spellings."""
