"""The jobs that commands run. Only these and the commands see every stage.

The folders follow the sections of `--help`. The modules beside them serve several.
"""
