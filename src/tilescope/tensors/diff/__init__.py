"""Where two tensors differ, and why."""
