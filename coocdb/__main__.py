from coocdb.cli import main

main()
