from gwasieve.cli import main

main()
