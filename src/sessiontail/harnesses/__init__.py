"""Adapters: each turns one harness's records into messages."""
