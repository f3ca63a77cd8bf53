from foldin_cli.main import main

main()
