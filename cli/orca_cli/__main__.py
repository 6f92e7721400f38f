from orca_cli.main import main

main()
