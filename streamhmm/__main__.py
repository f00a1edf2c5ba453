from streamhmm.cli.main import main

main()
