"""The rules that a well-typed set must keep, and the warnings about a valid one."""
