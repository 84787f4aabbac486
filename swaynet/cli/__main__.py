from swaynet.cli.main import main

main()
