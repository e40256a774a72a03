from secondread.cli.app import main

main()
