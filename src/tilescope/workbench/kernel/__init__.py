"""A checked kernel on its source: where its report comes from, and the questions about it."""
