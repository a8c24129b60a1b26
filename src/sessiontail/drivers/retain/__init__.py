"""`watch`, `backfill` and `preview`."""
