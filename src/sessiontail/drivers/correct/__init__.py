"""`mark`, `forget`, `restore`, `resend` and `verify`."""
