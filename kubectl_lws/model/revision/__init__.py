"""Which changes replace pods: the revision hash, and what each field of an LWS means for it."""
