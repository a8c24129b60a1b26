"""What the machine provides: git checkouts and service managers."""
