from mnobench.cli import main

main()
