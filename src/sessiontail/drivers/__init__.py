"""The jobs that commands run. Only these and the commands see every stage."""
