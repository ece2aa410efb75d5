from inspan.cli.app import main

main()
