"""The real command line on a fake clock and an in-memory cluster, where hours pass in under a second.

It adds long and unlucky runs to the tests on a real control plane, and replaces none of them.
"""
