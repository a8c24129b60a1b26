"""What a secret looks like. `policy.redact` applies it."""
