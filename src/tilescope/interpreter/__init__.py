"""Trees to values, against a dialect's `Vocabulary`. Pasted programs are followed, never run."""
