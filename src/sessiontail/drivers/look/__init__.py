"""`status`, `sessions`, `show`, `search`, `recall` and `reflect`. None of them writes."""
