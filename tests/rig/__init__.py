"""What the tests stand on: a user's machine, made-up sessions, a relay and a real server."""
