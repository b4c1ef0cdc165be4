from coincide.cli import main

main()
