"""Whole kernels: compile them, run one block, and record what each access touches."""
