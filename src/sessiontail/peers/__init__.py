"""Other tools that retain sessions in Hindsight."""
