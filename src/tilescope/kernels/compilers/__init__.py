"""The compilers and disassemblers, each run as a child process with a time limit."""
