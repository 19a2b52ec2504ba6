"""What a change does to running pods. `compare.py` turns two versions into a report."""
