"""C++: the preprocessor, statements and expressions."""
