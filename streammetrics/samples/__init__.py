"""From what callers pass to what states take. Every check on a sample is made here."""
