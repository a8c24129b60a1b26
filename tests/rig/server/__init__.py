"""A real Hindsight on loopback, with its own Postgres and a stub LLM. Needs Linux."""
