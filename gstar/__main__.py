from gstar.cli import main

main()
