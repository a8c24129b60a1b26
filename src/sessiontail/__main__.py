from sessiontail.cli import main

main(prog_name="sessiontail")
