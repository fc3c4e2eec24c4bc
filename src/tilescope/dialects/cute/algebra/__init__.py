"""CuTe's nested layouts, and its algebra on them."""
