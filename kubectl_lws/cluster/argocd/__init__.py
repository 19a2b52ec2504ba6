"""The driver under Argo CD: its two modes, the Job that Argo CD shows, and the owners that prevent
pruning."""
