"""`setup` and `config`, and what `doctor` shares with them."""
