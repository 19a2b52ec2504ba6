"""Everything that is checked before the first write. `checks.check_sets` is the entry."""
