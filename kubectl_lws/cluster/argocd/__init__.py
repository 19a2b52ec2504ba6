"""What only Argo CD needs: its two modes, the Job that it shows, and owners that keep it from pruning."""
