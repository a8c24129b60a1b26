"""Session files through tail, adapter, differ and policy, into the ledger."""
