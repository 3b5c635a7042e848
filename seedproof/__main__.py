from seedproof.cli import main

main()
