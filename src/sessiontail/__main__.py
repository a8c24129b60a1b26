from sessiontail.cli import main

main()
