"""AMDGCN assembly: read it, and run one block of it a wave at a time."""
