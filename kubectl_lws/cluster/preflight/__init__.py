"""Everything that is checked before the first write. The entry point is `checks.check_sets`."""
